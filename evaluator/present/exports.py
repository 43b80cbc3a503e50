"""Reports in the formats of other tools: JUnit XML for CI, and TREC files for trec_eval."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree as xml

from pydantic.alias_generators import to_camel

from ...store.files import write_text
from ..matching.documents import own_name
from ..metrics.table import METRICS
from ..reports.model import Report, Result
from ..reports.numbers import score
from ..reports.summary import Slice
from ..workflows.evaluate import Evaluated
from .layout import shortfalls
from .reasons import reasons_in_words

# trec_eval leaves a query with no line out of its means. No name is quoted to a bare `%`.
_NOTHING = "%nothing-retrieved"
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_junit(path: Path, outcomes: Sequence[Evaluated]) -> None:
    """Write an errored case as an error and a failed gate as a failure, like the exit status."""
    write_suites(path, [_suite(outcome) for outcome in outcomes])


def write_suites(path: Path, suites: Sequence[xml.Element]) -> None:
    root = xml.Element("testsuites")
    root.extend(suites)
    xml.indent(root)
    text = _NOT_XML.sub("\ufffd", xml.tostring(root, encoding="unicode"))
    write_text(path, f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n')


def _suite(outcome: Evaluated) -> xml.Element:
    report, gates = outcome.report, outcome.gates
    name = report.label or "ragsnap"
    suite = xml.Element(
        "testsuite",
        name=f"{name} (partial: {report.partial.share})" if report.partial else name,
        tests=str(len(report.results) + len(gates.checks)),
        errors=str(len(report.errored)),
        failures=str(sum(not check.passed for check in gates.checks)),
    )
    suite.append(_properties(report))
    suite.extend([_case(result, name, report) for result in report.results])
    for check in gates.checks:
        case = xml.SubElement(suite, "testcase", classname=f"{name}.gates", name=check.name)
        if not check.passed:
            failure = xml.SubElement(case, "failure", message=check.message)
            failure.text = "\n".join(gates.notes)
    sources = report.sources.summary if report.sources else []
    xml.SubElement(suite, "system-out").text = "\n".join([*report.cautions, *sources])
    return suite


def _properties(report: Report) -> xml.Element:
    """State what to know before reading the cases. Only properties may stand above them."""
    properties = xml.Element("properties")
    for caution in report.cautions:
        xml.SubElement(properties, "property", name="caution", value=caution)
    if report.summary.latency_of:
        xml.SubElement(properties, "property", name="latencyOf", value=report.summary.latency_of)
    for metric in report.metrics:
        if labelled := report.label_of(metric):
            name = f"modelLabelled.{METRICS[metric].key}"
            xml.SubElement(properties, "property", name=name, value=labelled)
    slices = {f"byTag.{tag}.": figures for tag, figures in report.summary.by_tag.items()}
    for prefix, figures in ({"": report.summary} | slices).items():
        for name, value in _figures(figures):
            xml.SubElement(properties, "property", name=prefix + name, value=str(value))
    return properties


def _figures(figures: Slice) -> Iterator[tuple[str, float]]:
    """Yield each mean and its number of cases, named as in the JSON report."""
    for metric in figures.scores:
        if (mean := figures.of(metric)) is not None:
            is_custom = METRICS[metric].is_custom
            yield f"custom.{metric}" if is_custom else to_camel(f"avg_{metric}"), mean
            yield f"scoredTestCases.{METRICS[metric].key}", figures.cases_with(metric)
    if figures.avg_retrieved_characters is not None:
        yield "avgRetrievedCharacters", figures.avg_retrieved_characters


def _case(result: Result, suite_name: str, report: Report) -> xml.Element:
    seconds = f"{(result.latency_ms or 0) / 1000:.3f}"
    case = xml.Element("testcase", classname=suite_name, name=result.id, time=seconds)
    lines = [result.prompt]
    if result.error is not None:
        xml.SubElement(case, "error", message=result.error)
    else:
        scored = list(result.scores)
        lines.append(", ".join(f"{METRICS[m].in_sentence} {score(result.of(m))}" for m in scored))
        lines += filter(None, [report.labels_in_words(scored)])
        lines += [f"missing: {what}" for what in shortfalls(result)]
        lines += reasons_in_words(result)
    xml.SubElement(case, "system-out").text = "\n".join(lines)
    return case


def _word(text: str) -> str:
    """Quote white space, which parts the columns of a TREC file."""
    return re.sub(r"[\s%\0-\x1f]", lambda found: quote(found[0]), text)


def write_trec(stem: Path, report: Report) -> None:
    """Write a run and a qrels file, without the errored cases.

    The qrels name the document that each expected name stood for. They leave out a case with no
    relevant document, which trec_eval would count as 0, and which has no such score here.
    """
    tag = _word(report.label or "ragsnap") + (".partial" if report.partial else "")
    run, qrels = [], []
    for result in report.results:
        if result.error is not None:
            continue
        query = _word(result.id)
        documents = [_word(document) for document in result.retrieved_documents]
        for rank, document in enumerate(documents, 1):
            score = len(documents) - rank + 1
            run.append(f"{query} Q0 {document} {rank} {score} {tag}\n")
        if not documents and result.expected_documents:
            run.append(f"{query} Q0 {_NOTHING} 1 0 {tag}\n")

        judgement = result.judgement(report.configuration.match)
        credited = judgement.credited()
        for number, name in enumerate(_word(own_name(each)) for each in judgement.expected):
            if number in credited:
                relevant = documents[credited[number]]
            elif name in documents:  # that document is credited to another name
                relevant = f"missing:{name}"
            else:
                relevant = name
            qrels.append(f"{query} 0 {relevant} {judgement.gains[number]}\n")
        if judgement.expected:
            irrelevant = sorted(judgement.irrelevant - judgement.matching)
            qrels += [f"{query} 0 {documents[place]} 0\n" for place in irrelevant]
    write_text(stem.with_suffix(".run"), "".join(run))
    write_text(stem.with_suffix(".qrels"), "".join(qrels))
