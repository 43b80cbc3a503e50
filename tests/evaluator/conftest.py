import pytest

from support.pipelines import SEARCHING, lightrag_answer, write, write_cases


@pytest.fixture
def cases(here):
    write_cases({"eins": ["a.pdf", "b.pdf"], "два": ["c.pdf"]})


@pytest.fixture
def lightrag(standin):
    return standin(lambda _: lightrag_answer("x.pdf", "docs/A.pdf", "c.pdf"))


@pytest.fixture
def search(standin):
    service = standin(lambda _: {"results": [{"url": "https://example.org/a.pdf"}]})
    write("ragsnap.yaml", f"upstreams: {{search: {{url: '{service.url}', preset: srezai}}}}")
    write("pipeline.py", SEARCHING)
    return service
