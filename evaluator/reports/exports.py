"""Reports in the formats of other tools: JUnit XML for CI, and TREC files for trec_eval."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree as xml

from ...store.files import write_text
from ..run.gates import GateResults
from .model import Report

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_junit(path: Path, reports: Sequence[tuple[Report, GateResults]]) -> None:
    """An errored case is an error and a failed gate a failure, so that the file agrees with the exit status."""
    root = xml.Element("testsuites")
    for report, findings in reports:
        name = report.label or "ragsnap"
        suite = xml.SubElement(
            root,
            "testsuite",
            name=name,
            tests=str(len(report.results) + len(findings.checks)),
            errors=str(len(report.errored)),
            failures=str(sum(not check.passed for check in findings.checks)),
        )
        for result in report.results:
            seconds = f"{(result.latency_ms or 0) / 1000:.3f}"
            case = xml.SubElement(suite, "testcase", classname=name, name=result.id, time=seconds)
            lines = [result.prompt]
            if result.error is not None:
                xml.SubElement(case, "error", message=result.error)
            else:
                lines.append(
                    f"recall {result.recall:.3f}, precision {result.precision:.3f}, F1 {result.f1:.3f}"
                )
                lines += [
                    f"missing: {document}"
                    for document, rank in result.ranks.items()
                    if rank is None
                ]
            xml.SubElement(case, "system-out").text = "\n".join(lines)
        for check in findings.checks:
            case = xml.SubElement(suite, "testcase", classname=f"{name}.gates", name=check.name)
            if not check.passed:
                xml.SubElement(case, "failure", message=check.message).text = "\n".join(
                    findings.notes
                )
        xml.SubElement(suite, "system-out").text = "\n".join(
            report.sources.summary if report.sources else ()
        )
    xml.indent(root)
    text = _NOT_XML.sub("\ufffd", xml.tostring(root, encoding="unicode"))
    write_text(path, f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n')


def _word(text: str) -> str:
    return re.sub(r"[\s%\0-\x1f]", lambda found: quote(found[0]), text)


def write_trec(stem: Path, report: Report) -> None:
    """Errored cases are left out. The qrels name the document that each expected name stood for."""
    run, qrels = [], []
    for result in report.results:
        if result.error is None:
            query, documents = (
                _word(result.id),
                [_word(document) for document in result.retrieved_documents],
            )
            for rank, document in enumerate(documents, 1):
                run.append(
                    f"{query} Q0 {document} {rank} {len(documents) - rank + 1} {_word(report.label or 'ragsnap')}\n"
                )
            judgement = result.judgement(report.configuration.match)
            credited = judgement.credited()
            for number, name in enumerate(map(_word, judgement.expected)):
                missing = f"missing:{name}" if name in documents else name
                qrels.append(
                    f"{query} 0 {documents[credited[number]] if number in credited else missing} 1\n"
                )
    write_text(stem.with_suffix(".run"), "".join(run))
    write_text(stem.with_suffix(".qrels"), "".join(qrels))
