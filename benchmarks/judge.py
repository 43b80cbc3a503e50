"""How often `answer_judged` agrees with the labels of real answers, beside text matching.

The labels are themselves a model's. Without --config, the judge is a small model behind an Ollama
that this script starts, and that `make bench-judge` installs.
"""

import argparse
import gzip
import json
import random
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from harness import started
from scipy.stats import binomtest
from workload import DATA, ROOT

from ragsnap.evaluator import evaluate
from ragsnap.evaluator.judgements.sample_rows import JudgeAgreement
from ragsnap.traffic.errors import RagsnapError

ANSWERS = DATA / "graded-answers.jsonl.gz"
OLLAMA = ROOT / ".venv-ollama/bin/ollama"
WEIGHTS = ROOT / ".venv-judge/weights"
FOLDER = ROOT / "build/judge"  # The judge's snapshot stays here, so a run resumes.
MODEL = "smollm2-360m-instruct"
# So small a model can repeat itself until its context is full.
MODELFILE = f"FROM {WEIGHTS}\nPARAMETER num_thread 1\nPARAMETER num_predict 200\n"


def sample(size: int, seed: int) -> list[dict[str, Any]]:
    """One answer to a question, so that rows are independent. A larger size keeps the first."""
    if not ANSWERS.exists():
        sys.exit(f"There is no {ANSWERS}. Set RAGSNAP_TEST_DATA; see benchmarks/README.md.")
    by_question = defaultdict(list)
    with gzip.open(ANSWERS, "rt", encoding="utf-8") as file:
        for row in map(json.loads, file):
            by_question[row["question"]].append(row)
    chance = random.Random(seed)
    rows = [chance.choice(answers) for answers in by_question.values()]
    chance.shuffle(rows)
    return rows[:size]


@contextmanager
def small_model() -> Iterator[Path]:
    """Serve it on loopback, and yield a config that names it as the judge."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    (FOLDER / "Modelfile").write_text(MODELFILE, encoding="utf-8")
    apart = ["env", f"HOME={FOLDER}", f"OLLAMA_MODELS={FOLDER / 'models'}", "OLLAMA_NO_CLOUD=1"]
    serve = 'OLLAMA_HOST=127.0.0.1:{port} exec nice "$0" serve 2>&1'
    with started([*apart, "sh", "-c", serve, OLLAMA], FOLDER) as server:
        url = f"http://127.0.0.1:{server.port}"
        ollama = [*apart, f"OLLAMA_HOST={url}", OLLAMA]
        if subprocess.run([*ollama, "show", MODEL], capture_output=True, check=False).returncode:
            subprocess.run([*ollama, "create", MODEL, "-q", "q8_0"], cwd=FOLDER, check=True)
        config = {
            "upstreams": {"ollama": {"url": url, "timeout": 600}},
            "judge": {"upstream": "ollama", "model": MODEL, "concurrency": 1},
        }
        (FOLDER / "ragsnap.yaml").write_text(json.dumps(config), encoding="utf-8")
        yield FOLDER / "ragsnap.yaml"


def share(hits: Sequence[bool]) -> str:
    if not hits:
        return "none"
    low, high = binomtest(sum(hits), len(hits)).proportion_ci(method="wilson")
    return f"{sum(hits)} of {len(hits)} ({sum(hits) / len(hits):.0%}; {low:.0%} to {high:.0%})"


def print_row(grader: str, pairs: Sequence[tuple[bool, bool]]) -> None:
    kappa = JudgeAgreement.of(pairs).kappa
    cells = [
        grader,
        share([label == passed for label, passed in pairs]),
        "none" if kappa is None else f"{kappa:.2f}",
        share([passed for label, passed in pairs if label]),
        share([passed for label, passed in pairs if not label]),
    ]
    print(f"| {' | '.join(cells)} |")


def measure(rows: Sequence[dict[str, Any]], config: Path, max_calls: int | None) -> None:
    answers = {row["question"].strip(): row["answer"] for row in rows}
    cases = [
        {"id": f"q{number}", "prompt": row["question"], "expected_answer": [row["gold"]]}
        for number, row in enumerate(rows)
    ]
    report = evaluate(
        cases,
        lambda prompt: {"answer": answers[prompt.strip()]},
        config=config,
        judge=True,
        max_calls=max_calls,
        output=FOLDER / "reports",
    )
    results = zip(rows, report.results, strict=True)
    graded = [(row["correct"], result) for row, result in results if not result.error]
    for result in report.errored:
        print(f"{result.id}: {result.error}", file=sys.stderr)
    if not graded:
        sys.exit("The judge graded nothing.")
    judge = report.configuration.judge
    print(f"{judge.model} graded {len(graded)} of {len(rows)} answers,", end=" ")
    print(f"with the prompt {judge.prompts['answer_judged']}.\n")
    print("| grader | agrees with the label | kappa | right answers passed | wrong ones passed |")
    print("|---|---|--:|---|---|")
    for metric in "answer_judged", "answer_correct":
        print_row(f"`{metric}`", [(label, bool(result.of(metric))) for label, result in graded])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-n", type=int, default=70, help="answers to grade, one call each")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--config", type=Path, help="measure the judge of this ragsnap.yaml")
    parser.add_argument("--max-calls", type=int)
    given = parser.parse_args()
    rows = sample(given.n, given.seed)
    with nullcontext(given.config) if given.config else small_model() as config:
        try:
            measure(rows, config, given.max_calls)
        except RagsnapError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
