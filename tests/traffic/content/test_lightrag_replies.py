import json

import pytest

from ragsnap.traffic.content.lightrag import retrieval
from support.data import lightrag_reply


def files(name, **options):
    return retrieval(json.loads(lightrag_reply(name)["body"])).files(**options)


@pytest.mark.parametrize(
    "name",
    [
        "1.4.8.1_data_mix",
        "1.4.9_data_mix",
        "1.4.16_data_mix",
        "1.5.7_data_mix",
        "1.5.7_data_truncated_paths",
    ],
)
def test_every_lightrag_version_gives_base_names_with_chunks_first(name):
    chunks, everything = files(name, chunks_only=True), files(name)
    assert chunks and everything[: len(chunks)] == chunks and "vacation_policy.md" in everything
    assert not [
        file for file in everything if "/" in file or "<SEP>" in file or "truncated" in file
    ]


def test_rank_is_the_order_of_chunks_and_not_of_references():
    data = json.loads(lightrag_reply("1.5.7_data_references_not_rank")["body"])["data"]
    first = files("1.5.7_data_references_not_rank")[0]
    assert first == data["chunks"][0]["file_path"] != data["references"][0]["file_path"]


@pytest.mark.parametrize(
    "name", ["1.4.8.1_data_noresult_naive", "1.4.16_data_noresult", "1.5.7_data_bypass"]
)
def test_nothing_found_is_a_true_empty_result(name):
    assert files(name) == []


@pytest.mark.parametrize(
    "answer",
    [{}, [], {"results": []}, {"data": {"chunks": [1]}}, {"status": "failure", "data": {}}],
)
def test_another_shape_is_not_an_empty_result(answer):
    with pytest.raises(ValueError, match="LightRAG"):
        retrieval(answer)
