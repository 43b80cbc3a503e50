import pytest

from ragsnap.evaluator.sources.rankings import overlap, rank_biased_overlap


def test_rank_biased_overlap_weighs_the_top():
    assert (rank_biased_overlap("abc", "abc"), rank_biased_overlap("abc", "xyz")) == (1, 0)
    assert rank_biased_overlap("ab", "ba") == pytest.approx(0.9)
    assert rank_biased_overlap("abc", "abcde") == pytest.approx(1)
    assert rank_biased_overlap("abc", "xbc") < rank_biased_overlap("abc", "abx")
    assert (overlap("abc", "cd"), overlap("", "")) == (1 / 3, 1)
