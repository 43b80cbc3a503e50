"""Says what an upstream's answer is worth, and what the receipt is to say about it."""

from cachetools import LRUCache

from ...store.rows import Stored
from ...traffic import jsonpath
from ...traffic.messages import Response
from ...traffic.protocols.jobs import has_failed
from ...traffic.quality import Quality, Verdict, documents, verdict
from ...traffic.roles import role_of
from ...traffic.upstream import Service
from ..receipt import Problem
from .call import Call, Decision
from .source import Fetched, Source
from .threads import off_loop_if_large

_JOB_FAILED = "Its job has failed. If this is no job, describe the answer under `expected`."
_verdicts: LRUCache[tuple[Service, bytes], Verdict] = LRUCache(25_000)


async def ask_live(call: Call, source: Source) -> Decision:
    decision, _ = await judge(call, await source.fetch(recording=False))
    return decision


async def judge(call: Call, fetched: Fetched) -> tuple[Decision, Quality]:
    """Decide as if the answer were not stored. One that is `REFUSED` never is."""
    answer, name = fetched.answer, call.service.name
    # Stored, another proxy's guess or miss would pass as a real answer.
    if fetched.label == "approximate":
        return Decision(answer, "approximate"), Quality.REFUSED
    if fetched.label == "miss":
        message = f"miss: '{name}' is a ragsnap proxy that cannot replay {call.describe()}."
        return Decision(answer, "miss", call.problem("miss", message)), Quality.REFUSED

    found = await off_loop_if_large(len(answer.body), lambda: _verdict(call, answer))
    if found.quality is Quality.REFUSED:
        return Decision(answer, "error", _refusal(call, answer)), found.quality
    return judged(call, Decision(answer, "live"), found), found.quality


def _verdict(call: Call, answer: Response) -> Verdict:
    request, rules = call.keyed.request, call.service.upstream
    found = verdict(request, answer, rules)
    if (
        found.quality is Quality.GOOD
        and role_of(call.service, request) == "poll"
        and has_failed(answer, is_job=call.is_sequence)
        and not jsonpath.holds(rules.expected, documents(answer))
    ):
        return Verdict(Quality.PROVISIONAL, _JOB_FAILED)
    return found


def stored_verdict(call: Call, stored: Stored) -> Verdict:
    """Judge by today's rules. Those of its recording may have taken a failure for a success."""
    place = call.service, stored.digest
    if (found := _verdicts.get(place)) is None:
        found = _verdicts[place] = _verdict(call, stored.answer)
    return found


def is_good(call: Call, stored: Stored) -> bool:
    return not stored.provisional and stored_verdict(call, stored).quality is Quality.GOOD


def judged(call: Call, decision: Decision, found: Verdict) -> Decision:
    """Add to a decision what is wrong with its answer."""
    answer, problem = decision.answer, None
    if answer is not None and found.fault:
        said = "" if answer.status == 401 else call.quote(answer)
        message = f"'{call.service.name}' failed with {answer.status} on {call.describe()}"
        problem = call.problem("outage", f"{message}{said and ': '}{said}. {found.fault}")
    failed = found.quality is not Quality.GOOD
    return decision._replace(problem=problem, failed=failed, is_expected=found.is_expected)


def _refusal(call: Call, answer: Response) -> Problem:
    message = f"'{call.service.name}' refused the caller with {answer.status}."
    if answer.status != 401:  # a 401 may quote part of the key
        message += f" {call.quote(answer)}"
    return call.problem("refused", message.strip())
