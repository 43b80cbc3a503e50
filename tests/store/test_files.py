import pytest

from ragsnap.store.files import cache_folder
from ragsnap.store.userfiles.text import decode_text
from ragsnap.traffic.errors import InputError

GERMAN, RUSSIAN = "frage: Größe der „Kündigung“?\n", "вопрос: Сколько дней длится отпуск в ООО?\n"


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", None]
)
@pytest.mark.parametrize(("text", "code_page"), [(GERMAN, "cp1252"), (RUSSIAN, "cp1251")])
def test_text_reads_the_same_however_it_was_saved(text, code_page, encoding):
    assert decode_text(text.replace("\n", "\r\n").encode(encoding or code_page), "f") == text


@pytest.mark.parametrize(
    ("text", "encoding", "name"),
    [
        (GERMAN, "cp1252", "Windows-1252"),
        (RUSSIAN, "cp1251", "Windows-1251"),
        (RUSSIAN, "koi8-r", "KOI8-R"),
        ("Çalışanların yıllık izni kaç gün?\n", "cp1254", "Windows-1254"),
        ("员工每年有多少天假期?\n", "gbk", "GB18030"),
    ],
)
def test_a_code_page_is_read_and_named(text, encoding, name, caplog):
    assert decode_text(text.encode(encoding), "f") == text
    assert name in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "BMW Rückruf\n",
        "OTTO\n",
        "TAVILY_API_KEY=tvly-1234567890\n",
        '{"a":[1,2,3],"b":[0.5,0.25]}',
        '<meta charset="koi8-r"> Größe\n',
        "a \x1b[0m ~{b~} +AGE-c and some more words\n",
        "x" + "я" * 100_000 + " и всё\n" * 9,
    ],
    ids=range(7),
)
def test_utf_8_is_read_as_such_whatever_it_resembles(text, caplog):
    assert decode_text(text.encode(), "f") == text
    assert not caplog.text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["upstreams:\n  api: http://localhost:9621\n", "Отпуск\n"])
def test_utf_16_with_no_mark_is_read_and_named(text, encoding, caplog):
    assert decode_text(text.encode(encoding), "f") == text
    assert encoding.upper() in caplog.text


@pytest.mark.parametrize("text", ["Maß\n", "BMW\nRückruf\n", "§ 823 BGB\n", "id: 1\nq: Tür\n"])
def test_one_letter_is_enough_for_windows_1252(text):
    assert decode_text(text.encode("cp1252"), "f") == text


@pytest.mark.parametrize(("end", "encoding"), [(GERMAN, "cp1252"), (RUSSIAN, "utf-8")])
def test_the_first_letter_beyond_ascii_may_come_late(end, encoding):
    text = "parking permit\n" * 21_000 + end
    assert decode_text(text.encode(encoding), "f") == text


@pytest.mark.parametrize("start", [b"", b"x"])
@pytest.mark.parametrize(
    "data", [b"parking permit\nwaste collection\n\0\n", "отпуск дней\n\0\n".encode()]
)
def test_a_stray_zero_byte_is_refused(start, data):
    with pytest.raises(InputError, match=r"^f\b.* as UTF-8"):
        decode_text(start + data, "f")


@pytest.mark.parametrize(
    "data",
    [
        GERMAN.encode("utf-8-sig") + b"a\xffb\n",
        "KEY=tvly-1234567890\n".encode("utf-16-le"),
        ("parking permit\n" * 2000 + RUSSIAN).encode("cp1251"),
        "Größe der\nKündigung\n\0\n".encode("cp1252"),
    ],
    ids=["damaged", "digits", "late", "zero"],
)
def test_a_file_that_misleads_chardet_is_never_read_in_silence(data, caplog):
    decode_text(data, "f")
    assert "looks wrong, save the file as UTF-8" in caplog.text


def test_a_file_that_cannot_be_decoded_is_refused_with_its_line():
    with pytest.raises(InputError, match=r"f, line 2: .*Save the file as UTF-8"):
        decode_text(b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n\0\x01\x02", "f")


def test_the_cache_folder_can_be_chosen(monkeypatch, tmp_path):
    monkeypatch.setenv("RAGSNAP_CACHE", str(tmp_path))
    assert cache_folder() == tmp_path
    monkeypatch.setenv("RAGSNAP_CACHE", "")
    assert "ragsnap" in cache_folder().parts
