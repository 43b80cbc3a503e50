"""Record, replay, let a month pass, and run the pipeline's gain from the web's."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import yaml

from ...store.files import write_text
from ...traffic.errors import InputError
from ...traffic.progress import no_progress
from ..judgements.pool import pool
from ..judgements.sheet import Sheet
from ..present.save import save
from ..reports.numbers import score
from ..sources.drift import drift, select
from ..workflows.experiment import Experiment, Steps
from ..workflows.experiment_file import ExperimentSpec, load_spec
from ..workflows.experiment_report import ExperimentReport
from .web import Engine, corpus, official_url, serving

PORT = 8791
JUDGEMENTS = "judgements.csv"


def unused_folder() -> Path:
    """Choose a new folder, since an earlier demo's may hold the user's edits."""
    path = Path("ragsnap-demo")
    number = 1
    while path.exists():
        number += 1
        path = Path(f"ragsnap-demo-{number}")
    return path


def _write_starter(folder: Path) -> int:
    """Write the config, pipelines and cases, and return the number of cases."""
    for name in ("pipelines.py", "experiment.yaml", "ragsnap.yaml"):
        write_text(
            folder / name, (files(__package__) / "starter" / name).read_text(encoding="utf-8")
        )
    data = corpus()
    cases = [
        {
            "id": f"{town.lower()}-{topic}-{number}",
            "prompt": question.format(town=town),
            "expected_documents": [official_url(town, topic)],
            "expected_text": [page["passage"].format(town=town)],
        }
        for town in data["towns"]
        for topic, page in data["topics"].items()
        for number, question in enumerate(page["questions"], 1)
    ]
    heading = "# Model-labelled questions about an invented county.\n"
    write_text(folder / "cases.yaml", heading + yaml.safe_dump(cases, sort_keys=False))
    return len(cases)


def _scores(result: ExperimentReport, metric: str = "recall") -> str:
    return ", ".join(f"{each.label} {score(each.means[metric])}" for each in result.versions)


def _grade_the_pool(spec: ExperimentSpec, experiment: Path) -> int:
    """Stand in for a judge, and return the number of pages.

    Only a question's official page answers it, and its case names that. So all others get a 0.
    """
    path = spec.folder / JUDGEMENTS
    pooled = pool([experiment], path, spec.config)
    sheet = Sheet.open(path)
    sheet.grade([replace(entry, grade="0") for entry in sheet.entries()])
    sheet.save()
    return pooled.added


async def _experiment(
    spec: ExperimentSpec, steps: Steps, folder: Path
) -> tuple[ExperimentReport, Path]:
    found = await Experiment(spec, steps, {}, no_progress).run(lambda report: save(report, folder))
    later = ["--now", found.live_snapshot] if found.live_snapshot else []
    found.command = ["experiment", "experiment.yaml", *later]
    return found, save(found, folder).with_suffix(".html")


async def run(folder: Path, say: Callable[[str], None]) -> tuple[ExperimentReport, Path]:
    questions = _write_starter(folder)
    say(
        f"An invented web, {questions} questions, "
        "and two pipelines that rewrite them differently.\n"
    )
    engine = Engine()
    async with serving(engine) as url:
        spec = load_spec(folder / "experiment.yaml", upstreams=(f"search={url}",))
        reports = folder / "reports"

        recorded, _ = await _experiment(spec, Steps(record=True), reports)
        say(f"1. Record  {recorded.spending.in_words()}; snapshot id {recorded.snapshot_id[:12]}")
        say(f"           recall: {_scores(recorded)}")
        say(f"           expected passages found: {_scores(recorded, 'text_recall')}")

        engine.crawl(month_later=True)
        with spec.config.folder.open(spec.file.snapshot) as snapshot:
            sample = select(snapshot, spec.config, sample=100)
            into = spec.config.folder.place("sample")
            changes = await drift(snapshot, sample, into, spec.config, {}, no_progress)
        differing = f"{len(changes.rankings)} of {changes.searches}"
        say(f"2. Drift   A month later, {differing} sampled rankings differ.")

        result, page = await _experiment(spec, Steps(live=True), reports)
        say(f"3. Replay  recall on the snapshot, as before: {_scores(result)}")
        say(f"4. Live    Both versions once more, on today's web: {result.spending.in_words()}")

    pages = _grade_the_pool(spec, page.with_suffix(".json"))
    for found in result.attributions:
        if found.unjudged:
            reach = f"the gain anywhere from {found.unjudged.pipeline}"
            say(f"5. Judge   {pages} unjudged pages could put {reach} points.")
    steps = Steps(now=result.live_snapshot, judgements=folder / JUDGEMENTS)
    result, page = await _experiment(spec, steps, reports)
    say(f"           Graded in {JUDGEMENTS} and scored again: {result.spending.in_words()}")
    say(f"           A rule did that here; `ragsnap judge {JUDGEMENTS}` has a model do it.\n")
    return result, page


async def serve_web(*, month_later: bool, say: Callable[[str], None]) -> None:
    try:
        async with serving(Engine(month_later=month_later), PORT) as url:
            say(f"The invented web is at {url}. Ctrl-C stops it.")
            await asyncio.Event().wait()
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {PORT}: {error.strerror}. Stop what uses it."
        ) from None
