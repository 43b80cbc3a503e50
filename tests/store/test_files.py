import pytest

from ragsnap.store.files import decode_text
from ragsnap.traffic.errors import InputError

GERMAN, RUSSIAN = "frage: Größe der „Kündigung“?\n", "вопрос: Сколько дней длится отпуск в ООО?\n"


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", None]
)
@pytest.mark.parametrize(("text", "code_page"), [(GERMAN, "cp1252"), (RUSSIAN, "cp1251")])
def test_text_reads_the_same_however_it_was_saved(text, code_page, encoding):
    assert decode_text(text.replace("\n", "\r\n").encode(encoding or code_page), "f") == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(RUSSIAN, "koi8-r"), (RUSSIAN, "cp866"), (GERMAN, "mac-roman"), ("żółć łąka", "cp1250")],
)
def test_an_unclear_encoding_is_refused_by_name(text, encoding):
    with pytest.raises(InputError, match=r"f, line 2: .*Windows-1252.*Save the file as UTF-8"):
        decode_text(f"id: 1\n{text}".encode(encoding), "f")
