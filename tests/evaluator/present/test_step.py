from ragsnap.evaluator.present.step import facts_of
from ragsnap.evaluator.reports.steps import ReportStep
from ragsnap.evaluator.trace.steps import TraceStep
from ragsnap.traffic.content.exchange import Plain


def test_a_batch_says_that_only_its_first_item_is_shown():
    def facts(*items):
        listed = ReportStep(upstream="openai", key="0" * 64, outcome="hit", items=list(items))
        return facts_of(TraceStep(1, listed, content=Plain('["a"]', "{}")))

    assert facts("a" * 64, "b" * 64) == ["shown: the first of 2 items", "replayed"]
    assert facts() == ["replayed"]
