"""Reports that are scored from what a target would have given, with no run."""

from ragsnap.evaluator.cases.load import Case
from ragsnap.evaluator.comparison.confounders import Labelled
from ragsnap.evaluator.present.html import to_html
from ragsnap.evaluator.present.markdown import to_markdown
from ragsnap.evaluator.present.save import page_of
from ragsnap.evaluator.reports.model import Report, Result
from ragsnap.evaluator.run.scoring import score
from ragsnap.evaluator.targets.base import Passage, Retrieved

from .pipelines import write


def result(name, text="", *, document="a.pdf", answer=None, error=None, **expected):
    """One case, for which the target gave one passage."""
    case = Case(id=name, prompt=f"Frage {name}", **expected)
    asked = case.model_dump(mode="json")
    if error:
        return Result(**asked, error=error)
    given = Retrieved([document], passages=[Passage(document, text)], answer=answer)
    return Result(**asked, **dict(score(case, given, "contains", 10)))


def version(label, results, **fields):
    return Labelled(label, Report(format_version=1, label=label, results=results, **fields))


def scoring(label, recalls, tags=None, **fields):
    """A version whose cases c0, c1, ... have these recalls."""
    results = [
        Result(
            id=f"c{n}", recall=recall, expected_documents=["a.pdf"], tags=tags[n] if tags else []
        )
        for n, recall in enumerate(recalls)
    ]
    return version(label, results, **fields)


def saved(versions, folder):
    """Write each version's JSON, and empty files in place of its pages."""
    files = []
    for number, each in enumerate(versions):
        files.append(write(f"{folder}/{number:02}.json", each.report.as_json()))
        for kind in ("html", "md"):
            write(f"{folder}/{number:02}.{kind}", "")
    return files


def drawn(record, kind):
    """Return a result's saved page, as "md" or as "html"."""
    return {"md": to_markdown, "html": to_html}[kind](page_of(record))
