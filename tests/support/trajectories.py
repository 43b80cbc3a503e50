"""Reports whose steps are given exchanges, for the page of a case."""

from ragsnap.evaluator.cases.load import Case
from ragsnap.evaluator.reports.model import Report, Result
from ragsnap.evaluator.reports.sources import SnapshotName, Sources, UpstreamSources
from ragsnap.evaluator.reports.steps import ReportStep
from ragsnap.evaluator.run.scoring import score
from ragsnap.evaluator.targets.base import Retrieved
from ragsnap.store.rows import stored_form

from .browsed import extracted, saved, searched
from .pipelines import write

RAT, FORUM, SHOP, NEWS = (f"https://example.org/{name}" for name in ("rat", "forum", "shop", "neu"))
PASSAGE = "Совет избирают на четыре года"
TEXTS = {
    RAT: f"Устав. {PASSAGE}. Конец.",
    FORUM: "<img src=x><script>alert(1)</script>",
    SHOP: "Kaufen!",
    NEWS: "Heute neu.",
}


def search(query, *urls):
    return searched(query, {url: TEXTS[url][:12] for url in urls})


def read(url):
    return extracted(url, TEXTS[url])


def step(exchange, outcome="hit"):
    request = exchange.request
    return ReportStep(
        upstream=request.upstream,
        key=exchange.key.hex(),
        outcome=outcome,
        request=f"POST {request.path} {request.body.decode()}",
        status=exchange.answer.status,
        model=request.upstream == "openai",
    )


def reported(label, exchanges, documents, *, outcomes=(), ids=("c",), prompt="Кто?", **fields):
    """Write LABEL.json and a snapshot LABEL. Each case has these steps and returns `documents`."""
    outcomes = dict(outcomes)
    steps = [step(each, outcomes.get(n, "hit")) for n, each in enumerate(exchanges, 1)]
    stored = [each for n, each in enumerate(exchanges, 1) if n not in outcomes]
    upstreams = {each.request.upstream: UpstreamSources(counts={}) for each in exchanges}
    for each in stored:
        answers = upstreams[each.request.upstream].answers
        answers[f"{each.key.hex()[:16]}.0"] = stored_form(each).digest.hex()[:16]
    saved(label, *stored)
    case = Case(id="c", prompt=prompt, expected_documents=[RAT], expected_text=[PASSAGE])
    scored = dict(score(case, Retrieved(documents), "contains", 10))
    result = Result(**case.model_dump(mode="json") | scored | {"steps": steps} | fields)
    snapshot = SnapshotName(name=label, id="0" * 64)
    report = Report(
        format_version=1,
        label=label,
        results=[result.model_copy(update={"id": each}) for each in ids],
        sources=Sources(observed=True, snapshot=snapshot, upstreams=upstreams),
    )
    write(f"reports/{label}.json", report.as_json())
