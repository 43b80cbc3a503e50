"""Says what an upstream's answer is worth, and what the receipt is to say about it."""

from ...traffic.messages import Response, gist
from ...traffic.protocols.jobs import has_failed
from ...traffic.quality import Quality, ends_early, is_outage, quality
from ..receipt import Problem
from .call import Call, Decision
from .source import Fetched, Source
from .threads import off_loop_if_large


async def ask_live(call: Call, source: Source) -> Decision:
    decision, _ = await judge(call, await source.fetch(recording=False))
    return decision


async def judge(call: Call, fetched: Fetched, *, is_poll: bool = False) -> tuple[Decision, Quality]:
    """Decide as if the answer were not stored. One that is `REFUSED` never is."""
    answer, name = fetched.answer, call.service.name
    # Stored, another proxy's guess or miss would pass as a real answer.
    if fetched.label == "approximate":
        return Decision(answer, "approximate"), Quality.REFUSED
    if fetched.label == "miss":
        message = f"miss: '{name}' is a ragsnap proxy that cannot replay {call.describe()}."
        return Decision(answer, "miss", call.problem("miss", message)), Quality.REFUSED

    judged = await off_loop_if_large(
        len(answer.body), lambda: quality(call.keyed.request, answer, call.service.upstream)
    )
    if is_poll and judged is Quality.GOOD and has_failed(answer):
        judged = Quality.PROVISIONAL
    if judged is Quality.REFUSED:
        return Decision(answer, "error", _refusal(call, answer)), judged
    if judged is Quality.PROVISIONAL:
        return Decision(answer, "live", outage(call, answer), failed=True), judged
    return Decision(answer, "live"), judged


def _refusal(call: Call, answer: Response) -> Problem:
    message = f"'{call.service.name}' refused the caller with {answer.status}."
    if answer.status != 401:  # a 401 may quote part of the key
        message += f" {gist(call.keyed.secrets.scrub(answer.body[:4096]), 200)}"
    return call.problem("refused", message.strip())


def outage(call: Call, failure: Response) -> Problem | None:
    if not is_outage(call.keyed.request, failure, call.service.upstream):
        return None
    message = f"'{call.service.name}' failed with {failure.status} on {call.describe()}."
    if ends_early(call.keyed.request, failure, call.service.upstream):
        message += (
            " Its stream closed before the end marker. If this service never sends one, set "
            "`needs_stream_end: false` on the route."
        )
    return call.problem("outage", message)
