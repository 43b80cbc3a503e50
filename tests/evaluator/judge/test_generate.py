"""`ragsnap cases generate`, with a stand-in model on loopback."""

import json
import random
import re
import shutil
from pathlib import Path
from unicodedata import normalize

import pytest

from ragsnap.evaluator.cases.load import load_cases
from ragsnap.evaluator.judge.generate.checks import DraftCase, Drop, candidate, clash
from ragsnap.evaluator.judge.generate.corpus import Corpus, CorpusDocument
from ragsnap.evaluator.judge.generate.excerpts import SourceExcerpt, spread
from support.command import ragsnap
from support.documents import docx, pdf
from support.judge import StandInJudge
from support.snapshots import exchange, snapshot_of

GERMAN = "Die Gebühr für Posten {} beträgt {} Euro im Jahr."
RUSSIAN = "Сбор за эту услугу {} составляет {} рублей в год."
ENGLISH = "The fee for item {} is {} euros a year."
QUESTIONS = {
    "Die": "Wie teuer ist Nummer {}?",
    "Сбор": "Сколько стоит номер {}?",
    "The": "How dear is number {}?",
}
FACT = re.compile(r"(Die|Сбор|The) \w+ \w+ \w+ (\d+) \w+ (\d+ \w+) \w+ \w+\.")

PERFECT = """
import json
from pathlib import Path
from ragsnap.evaluator.cases.load import load_cases

def ask(prompt):
    case = next(each for each in load_cases(Path("cases.yaml")) if each.prompt == prompt)
    passage = case.expected_text[0][0]
    texts = json.loads(Path("index.json").read_text(encoding="utf-8"))
    found = [{"url": name, "text": text} for name, text in texts.items() if passage in text]
    return {"documents": found, "answer": passage}
"""


def write_case(_, data):
    for fact in FACT.finditer(data["text"]):
        question = QUESTIONS[fact[1]].format(fact[2])
        if question not in data.get("already_asked", ()):
            return {"question": question, "passage": fact[0], "answer": fact[3]}
    return {"question": "", "passage": "", "answer": ""}


def facts(first, number=1, sentence=GERMAN):
    return "\n".join(sentence.format(each, 5000 + each) for each in range(first, first + number))


def put(files):
    for name, content in files.items():
        path = Path("docs", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def generate(wanted, *more, status=0):
    return ragsnap("cases", "generate", "docs", "-n", wanted, *more, status=status)


def written(name="cases.yaml"):
    return load_cases(Path(name))


def perfect_scores(index):
    Path("index.json").write_text(json.dumps(index), encoding="utf-8")
    Path("perfect.py").write_text(PERFECT, encoding="utf-8")
    return ragsnap("eval", "cases.yaml", "--function", "perfect:ask")


@pytest.fixture
def model(stack):
    judge = stack.enter_context(StandInJudge(write_case, model="writer:8b"))
    judge.configure()
    return judge


@pytest.fixture
def six():
    files = {f"Gebühr-{n}.md": facts(100 * n, 60) for n in (1, 2, 3)}
    files |= {f"папка/сбой-{n}.txt": facts(100 * n, 60, RUSSIAN) for n in (4, 5, 6)}
    put(files)
    return files


def test_cases_cover_every_document_and_score_1_on_a_perfect_pipeline(model, six):
    said = generate(12).out
    assert "12 cases from 6 of 6 documents, model-labelled (writer:8b)" in said
    assert model.calls == 12
    names = sorted(case.expected_documents[0] for case in written())
    assert names == sorted([Path(name).name for name in six] * 2)
    assert all("generated" in case.tags for case in written())
    assert "Сколько стоит" in Path("cases.yaml").read_text(encoding="utf-8")

    assert "model-labelled (writer:8b)" in perfect_scores(six).out
    summary = json.loads(next(Path("reports").rglob("*.json")).read_bytes())["summary"]
    scores = {name: value for name, value in summary.items() if name.startswith("avg")}
    assert [scores[f"avg{name}"] for name in ("F1", "TextRecall", "AnswerCorrect")] == [1, 1, 1]


def test_a_larger_number_pays_only_for_the_new_cases(model, six):
    generate(4)
    first = written()
    generate(4)
    generate(9)
    assert (written()[:4], len(written()), model.calls) == (first, 9, 9)


def test_a_teammate_on_another_system_gets_the_same_file_with_no_model(model, six):
    generate(8)
    model.stop()
    shutil.rmtree("docs")
    for name, text in reversed(six.items()):
        saved = normalize("NFD", text).replace("\n", "\r\n") + "\r\n"
        put({normalize("NFD", name): saved.encode("utf-16" if "txt" in name else "utf-8-sig")})
    put({".DS_Store": b"\0", "Thumbs.db": b"\0"})
    generate(8, "-o", "theirs.yaml")
    assert Path("theirs.yaml").read_bytes() == Path("cases.yaml").read_bytes()


def test_a_dry_run_asks_and_writes_nothing(model, six):
    assert "5 calls needed" in generate(5, "--dry-run").out
    assert (model.calls, Path("cases.yaml").exists()) == (0, False)


def test_a_run_that_met_its_limit_resumes(model, six):
    said = generate(7, "--max-calls", 3, "--json", status=1).json
    assert (said["cases"], len(said["unanswered"]), said["calls"]["calls"]) == (3, 4, 3)
    generate(7)
    assert (len(written()), model.calls) == (7, 7)


@pytest.mark.parametrize("failure", [400, "kein JSON"])
def test_an_excerpt_with_no_answer_keeps_its_place(model, six, failure):
    model.answer = lambda _, data: failure if "-2" in data["document"] else write_case(_, data)
    assert "No answer for 1" in generate(6, status=1).out
    model.answer = write_case
    generate(6)
    assert len({case.expected_documents for case in written()}) == 6


def test_dropped_cases_are_counted_and_replaced(model, six):
    def invent(_, data):
        invented = {"passage": "Das steht da nicht."} if "-2" in data["document"] else {}
        return write_case(_, data) | invented

    model.answer = invent
    said = generate(6).out
    assert re.search(r"[12]  the passage is not in the document", said)
    assert len(written()) == 6


def test_a_useless_model_is_not_given_the_whole_corpus(model):
    put({f"{n}.md": facts(n) for n in range(100)})
    model.answer = lambda *_: {"question": "Was?", "passage": "Nichts davon hier.", "answer": "x"}
    assert "stopped early" in generate(3, status=1).out
    assert (model.calls, Path("cases.yaml").exists()) == (19, False)


def test_a_small_corpus_is_asked_for_further_facts(model):
    put({"a.md": facts(1, 3)})
    assert "no more than 3 of the 10" in generate(10).out


def test_no_case_is_lost_unasked(model, six):
    file = Path("cases.yaml")
    file.write_bytes(b"- {prompt: mine, expected_answer: x}")
    assert "exists already" in generate(3, status=2).err
    assert (model.calls, written()[0].prompt) == (0, "mine")
    generate(3, "--force")
    assert "1 case that this run did not give" in generate(2, status=2).err
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))  # as Git may check it out
    generate(4)
    file.write_bytes(file.read_bytes().rpartition(b"\n- id")[0])
    assert "was edited" in generate(5, status=2).err
    assert len(written()) == 3


def test_each_type_is_read_and_each_other_file_is_named(model):
    from openpyxl import Workbook
    from pptx import Presentation

    put(
        {
            "a.pdf": pdf(facts(1, 1, ENGLISH)),
            "b.[native].DOCX": docx(facts(2, 1, RUSSIAN)),
            "c.html": f"<html><body><nav>Start</nav><p>{facts(3)}</p></body></html>",
            "d.txt": facts(4),
        }
    )
    slides, book = Presentation(), Workbook()
    slides.slides.add_slide(slides.slide_layouts[0]).shapes.title.text = facts(5)
    slides.save("docs/e.pptx")
    book.active.append([None, facts(6, 1, RUSSIAN)])
    book.save("docs/f.xlsx")
    others = {
        "broken.docx": b"PK",
        "broken.pdf": b"%PDF-1.4",
        "empty.md": " ",
        "letter.odt": b"PK",
        "photo.png": b"\x89PNG",
        "ragsnap.yaml": "access_key: x",
        "scan.pdf": pdf(""),
        "sub/d.txt": facts(7),
        "twin.md": facts(4),
    }
    put(others)
    done = generate(6, "--json")
    assert [each["path"] for each in done.json["left_out"]] == list(others)
    assert all(f"Left out {name}: " in done.err for name in others)
    names = sorted(case.expected_documents[0] for case in written())
    assert names == ["a.pdf", "b.DOCX", "c.html", "d.txt", "e.pptx", "f.xlsx"]


@pytest.mark.parametrize(("name", "mark"), [("a.html", " <i>Euro</i>"), ("a.txt", "\vEuro")])
def test_a_passage_that_lightrag_would_hold_in_another_form_is_dropped(model, name, mark):
    put({name: f"<p>{facts(1).replace(' Euro', mark)}</p>"})
    model.answer = lambda *_: write_case(None, {"text": facts(1)})
    assert "1  markup interrupts the passage" in generate(1, status=1).out


def test_a_name_inside_another_matches_only_its_own_file(model):
    from ragsnap.evaluator.matching.documents import matches

    files = {"vertrag.md": facts(1), "alt/Arbeitsvertrag.md": facts(2)}
    put(files)
    generate(2)
    for case in written():
        name = case.expected_documents[0]
        found = [path for path in files if matches(name, path, "contains")]
        assert [files[path] for path in found] == [case.expected_text[0][0]]


def test_cases_come_from_a_snapshots_pages(model):
    urls = [f"https://stadt.example/{name}" for name in ("", "gebühren", "ungelesen")]
    Path("snapshots").mkdir()
    snapshot_of(
        Path("snapshots/web.ragsnap"),
        exchange("Gebühr", {"results": [{"url": url, "content": "Auszug"} for url in urls]}),
        *(
            exchange({"url": url}, {"url": url, "markdown": facts(n)}, path="/api/v1/read")
            for n, url in enumerate(urls[:2])
        ),
    )
    before = Path("snapshots/web.ragsnap").read_bytes()
    done = ragsnap("cases", "generate", "--snapshot", "web", "-n", 2)
    assert "ungelesen: its text was not recorded" in done.err
    assert {case.expected_documents[0] for case in written()} == {f"exact:{urls[0]}", urls[1]}
    assert Path("snapshots/web.ragsnap").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either a folder"),
        (["docs", "--snapshot", "s"], "either a folder"),
        (["nowhere"], "no folder nowhere"),
        (["docs"], "holds no document"),
        (["docs", "-o", "cases.csv"], "written as YAML"),
    ],
)
def test_bad_input_is_named(model, arguments, message):
    put({"photo.png": b"x"})
    assert message in ragsnap("cases", "generate", *arguments, status=2).err


@pytest.mark.parametrize("answer", ["007", "1.10", "null", "nan", "[ab]", "a: b", "3,5 %", "#1"])
def test_text_that_yaml_might_misread_loads_as_written(model, answer):
    passage = f"Der Code der Tür lautet {answer} seit gestern"
    put({"a; b, c.md": passage})
    model.answer = lambda *_: {"question": "Wie öffnet man?", "passage": passage, "answer": answer}
    generate(1)
    [case] = written()
    assert (case.expected_text, case.expected_answer) == (((passage,),), (answer,))
    assert case.expected_documents == ("a; b, c.md",)


DE = "Die Probe-\nzeit dauert für alle neuen Beschäftigten „sechs Monate“."
RU = "Испытательный срок для всех новых сотрудников составляет три месяца."


@pytest.mark.parametrize(
    ("text", "question", "passage", "answer", "outcome"),
    [
        (DE, "Wie lang ist die Probezeit?", DE.replace("-\n", ""), "6 Monate", None),
        (RU, "Сколько длится испытательный срок?", RU, "три месяца", None),
        (RU, "Сколько длится onboarding в HR?", RU, "три месяца", None),
        (DE, "Wie lang probt Doctor Who?", DE, "sechs Monate", None),
        (DE, "", "", "", Drop.NO_QUESTION),
        (DE, "Wie lang?", DE.replace("sechs", "drei"), "drei Monate", Drop.NOT_IN_DOCUMENT),
        (DE, "Wie lang?", "…", "drei Monate", Drop.NOT_IN_DOCUMENT),
        (DE, "Wie lang?", "sechs Monate", "sechs Monate", Drop.LENGTH),
        (DE, "Wie lang?", DE, "drei Monate", Drop.ANSWER),
        (DE, "Wie lang?", DE, "", Drop.ANSWER),
        (DE, f"Stimmt das: {DE}?", DE, "sechs Monate", Drop.QUOTES),
        (RU, RU.replace("три месяца.", "сколько?"), RU, "три месяца", Drop.QUOTES),
        (DE, "Sind es sechs Monate?", DE, "sechs Monate", Drop.GIVES_ANSWER),
        (DE, "How long is the Probezeit?", DE, "sechs Monate", Drop.LANGUAGE),
        (RU, "Wie lang ist die Probezeit?", RU, "три месяца", Drop.LANGUAGE),
        (RU, "Какой срок указан в тексте?", RU, "три месяца", Drop.NOT_ALONE),
    ],
)
def test_a_case_is_checked_against_its_document(text, question, passage, answer, outcome):
    found = candidate(SourceExcerpt(CorpusDocument("a.md", text), text), question, passage, answer)
    assert (found if isinstance(found, Drop) else None) == outcome


@pytest.mark.parametrize(
    ("question", "passage", "answer", "outcome"),
    [
        ("was kostet ein Parkausweis für Anwohner in Ulm", "b", "9 Euro", Drop.DUPLICATE),
        ("Was kostet denn ein Parkausweis für Anwohner in Ulm?", "b", "9 Euro", Drop.DUPLICATE),
        ("Was kostet ein Parkschein für Anwohner in Ulm?", "b", "30 €", Drop.DUPLICATE),
        ("Was kostet ein Parkausweis für Anwohner in Bonn?", "b", "9 Euro", None),
        ("Wer hilft?", "Rufen Sie uns an", "uns", Drop.AMBIGUOUS),
    ],
)
def test_a_case_is_checked_against_the_others(question, passage, answer, outcome):
    ulm, bonn = CorpusDocument("ulm.md", "Rufen Sie\nuns an"), CorpusDocument("bonn.md", "b")
    kept = DraftCase(ulm, "Was kostet ein Parkausweis für Anwohner in Ulm?", "a", "30 Euro")
    new = DraftCase(bonn, question, passage, answer)
    assert clash(new, [kept], Corpus([ulm, bonn])) == outcome


@pytest.mark.parametrize("seed", range(10))
def test_excerpts_hold_every_word_and_ignore_the_order_of_files(seed):
    dice = random.Random(seed)

    def text():
        ends = dice.choices([" ", ". ", "\n", "\n# "], [50, 5, 2, 0.1], k=dice.randrange(1, 3000))
        return "".join(f"слово{n}{end}" for n, end in enumerate(ends)).strip()

    documents = [CorpusDocument(f"{n}.md", text()) for n in range(5)]
    excerpts = spread(documents)
    assert all(0 < len(each.text) <= 1600 for each in excerpts)
    assert {each.document for each in excerpts[:5]} == set(documents)
    for document in documents:
        words = [w for each in excerpts if each.document is document for w in each.text.split()]
        assert sorted(words) == sorted(document.text.split())
    assert spread(documents[:0:-1]) == [e for e in excerpts if e.document is not documents[0]]
