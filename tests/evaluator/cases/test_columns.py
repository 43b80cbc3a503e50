import csv
import json
import random
from pathlib import Path

import pytest
from openpyxl import Workbook

from ragsnap.evaluator import evaluate
from ragsnap.evaluator.cases.columns import OTHER_NAMES, letters
from ragsnap.evaluator.cases.load import cases_hash, load_cases, load_queries
from ragsnap.evaluator.judgements.grades import read_grades
from ragsnap.traffic.errors import InputError
from support.command import ragsnap
from support.pipelines import evaluated, write

every_format = pytest.mark.parametrize("suffix", ["csv", "xlsx", "yaml", "json", "jsonl"])


def saved(suffix, *rows):
    path = Path(f"c.{suffix}")
    entries = [dict(zip(rows[0], row, strict=False)) for row in rows[1:]]
    if suffix == "csv":
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=";").writerows(rows)
    elif suffix == "xlsx":
        book = Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    else:
        write(path, "\n".join(map(json.dumps, entries if suffix == "jsonl" else [entries])))
    return path


def test_no_name_stands_for_two_keys():
    names = [name for ranks in OTHER_NAMES.values() for rank in ranks for name in rank.split(", ")]
    assert len(set(map(letters, names))) == len(names)


@every_format
@pytest.mark.parametrize(
    "header",
    [
        ["Nr.", "Frage", "Erwartete Dokumente", "Erwartete Antwort"],
        ["№ п/п", "Вопрос", "Ожидаемые документы", "Ответ"],
        ["qid", "Question", "expectedDocuments", "ground_truth"],
    ],
)
def test_usual_headings_are_read_and_shown(suffix, header, caplog):
    (case,) = load_cases(saved(suffix, header, ["7", "Wer?", "a.pdf; b.pdf", "....-"]))
    assert (case.id, case.prompt, case.expected_answer) == ("7", "Wer?", ("....-",))
    assert case.expected_documents == ("a.pdf", "b.pdf")
    assert f"prompt from '{header[1]}'" in caplog.text


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_ragas_loses_its_hop_marks(suffix):
    contexts = ["<1-hop>\n\nPeter's Frist, lang", "<2-hop>\n\nСрок"]
    header = ["user_input", "reference_contexts", "reference", "response"]
    (case,) = load_cases(saved(suffix, header, ["Wie?", contexts, "so", "anders"]))
    assert case.expected_text == (("Peter's Frist, lang",), ("Срок",))
    assert (case.expected_answer, case.extra) == (("so",), {"response": "anders"})


@every_format
def test_other_columns_are_kept_and_named_once(suffix, caplog):
    header = ["question", "answer", "ground_truth", "expected_tools", "prompt_id"]
    cases = load_cases(saved(suffix, header, *([n, "said", "true", "t", "1"] for n in "abc")))
    assert cases[2].expected_answer == ("true",)
    assert cases[2].extra == {"answer": "said", "expected_tools": "t", "prompt_id": "1"}
    assert caplog.text.count("'expected_tools'") == 1


@every_format
@pytest.mark.parametrize("typo", ["expected_docs", "expeted_text", "expected_anwser", "histroy"])
def test_a_near_miss_is_an_error_unless_it_is_claimed(suffix, typo):
    path = saved(suffix, ["Frage", "Antwort", typo], ["p", "a", "x"])
    with pytest.raises(InputError, match=f"'{typo}'. Did you mean"):
        load_cases(path)
    assert load_cases(path, columns={"extra": typo})[0].extra == {typo: "x"}


@every_format
def test_two_candidates_are_named_and_columns_chooses(suffix):
    path = saved(suffix, ["Frage", "Вопрос", "Antwort", "Dokument"], ["de", "ru", "a", "d"])
    with pytest.raises(InputError, match="'Frage', 'Вопрос' could be the case's prompt"):
        load_cases(path)
    (case,) = load_cases(path, columns={"prompt": "вопрос", "expected_answer": ""})
    assert (case.prompt, case.expected_answer) == ("ru", ())
    with pytest.raises(InputError, match=r"no column 'Antwrt'.*mean 'Antwort'"):
        load_cases(path, columns={"prompt": "Frage", "expected_answer": "Antwrt"})
    with pytest.raises(InputError, match=r"no column 'Frge'.*mean 'Frage'"):
        load_cases(path, columns={"prompt": "Frge"})


def test_a_table_in_our_names_takes_no_other_names():
    own = ["id", "prompt", "expected_documents"]
    plain = cases_hash(load_cases(saved("csv", own, ["1", "p", "a"])))
    others = ["Nr", "Frage", "answer", "names_are_ids"]
    (case,) = load_cases(saved("csv", ["Frage", "Antwort"], own + others, ["1", "p", *"abcde"]))
    assert cases_hash([case]) == plain and not case.names_are_ids


def test_made_ids_outlive_added_and_moved_rows():
    rows = [[f"Frage {n}", "a"] for n in range(30)]

    def ids(some):
        return {c.prompt: c.id for c in load_cases(saved("csv", ["Frage", "Antwort"], *some))}

    for seed in range(5):
        assert ids(random.Random(seed).sample(rows, 9)).items() < ids(rows).items()
    first, second = load_cases([{"input": "p", "answer": "a"}] * 2)
    assert second.id == f"{first.id}-2"


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("start", [0, 1])
def test_a_row_with_no_question_goes_on_with_the_case_above(suffix, start):
    rows = [["Nr", "Frage", "Dokument"], ["1", "p", "a"], ["", "", "b"], ["1", "-", "c"]]
    rows = [row[start:] for row in [*rows, ["2", "q", "d"], ["", "", ""], ["", "", "e"]]]
    cases = load_cases(saved(suffix, *rows[:5]))
    assert [case.expected_documents for case in cases] == [("a", "b", "c"), ("d",)]
    with pytest.raises(InputError, match="7: prompt: this is empty"):
        load_cases(saved(suffix, *rows))


@every_format
@pytest.mark.parametrize("empty", ["", "-", "–"])
def test_an_empty_value_is_no_value(suffix, empty):
    header = ["id", "prompt", "expected_answer", "expected_documents", "expected_text", "history"]
    cases = load_cases(saved(suffix, header, ["1", "p", "a", empty, empty, empty]))
    assert cases == load_cases([{"id": 1, "prompt": "p", "expected_answer": "a"}])


def test_a_folder_of_published_files_is_read():
    write("all/a.jsonl", '{"user_input": "p", "reference": "a"}')
    write("all/corpus.jsonl", '{"id": 1, "text": "x"}')
    assert [case.prompt for case in load_cases(Path("all"))] == ["p"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.txt", "51\tAirbus Subsidies\n"),
        ("t.txt", '"51"\t"Airbus Subsidies"\n'),
        ("t.txt", "51;Airbus Subsidies\n"),
        ("t.tsv", "51\tAirbus Subsidies\n"),
        ("t.51", "<top>\n<num> Number: 051\n<title> Topic: Airbus\n Subsidies\n<desc> x\n</top>"),
    ],
)
def test_trec_topics_keep_their_ids(name, text):
    path = Path(write(name, text))
    assert [case.id for case in load_cases(path, unlabelled=True)] == ["51"]
    assert load_queries(path) == ["Airbus Subsidies"]
    with pytest.raises(InputError, match="qrels with --judgements"):
        load_cases(path)


def test_text_from_excel_is_a_table_and_numbers_stay_in_bare_queries():
    assert load_cases(Path(write("t.txt", "Nr.\tFrage\tAntwort\n1\tp\ta")))[0].id == "1"
    queries = ["3,5 Prozent?", "1984: wer?"]
    assert load_queries(Path(write("q.txt", "\n".join(queries)))) == queries


def test_judgements_may_have_russian_headings_and_dashes():
    path = saved("csv", ["Кейс", "Документ", "Оценка"], ["1", "a", "2"], ["1", "b", "-"])
    assert [(row.document, row.grade) for row in read_grades(path)] == [("a", 2), ("b", None)]


def test_columns_reach_eval_experiments_and_python():
    write("c.csv", "Was, genau;Soll;Gewicht\np;a.pdf;3\n")
    write(
        "mine.py",
        "def f(prompt): return ['a.pdf']\ndef weight(case, output): "
        "return int(case.extra['Gewicht'])",
    )
    flags = ["--function", "mine:f", "--scorer", "mine:weight"]
    chosen = "prompt=Was, genau,expected_documents=Soll"
    report = evaluated(*flags, "--columns", chosen, cases="c.csv")
    assert (report["summary"]["avgRecall"], report["results"][0]["custom"]) == (1, {"weight": 3})
    assert report["results"][0]["extra"] == {"Gewicht": "3"}
    columns = {"prompt": "Was, genau", "expected_documents": "Soll"}
    assert evaluate("c.csv", lambda _: ["a.pdf"], columns=columns).cases_hash == report["casesHash"]
    versions = [{"name": name, "function": "mine:f"} for name in "ab"]
    file = {"cases": "c.csv", "snapshot": "s", "sites": "*", "versions": versions}
    write("e.yaml", json.dumps(file | {"columns": {"prompt": "Was, genau"}}))
    flags = ["--record", "--columns", "expected_documents=Soll"]
    said = ragsnap("experiment", "e.yaml", *flags, status=1)  # The function has no sources.
    assert "prompt from 'Was, genau'; expected_documents from 'Soll'" in said.err
