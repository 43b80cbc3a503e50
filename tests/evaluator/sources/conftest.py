import pytest

from support.pipelines import write
from support.web import A, B, C, configured


@pytest.fixture
def service(standin):
    write("queries.txt", "Größe\n\nотпуск\nGröße\n")
    found = configured(standin)
    found.answer.rankings = {"Größe": [A, B], "отпуск": [B, C]}
    return found


@pytest.fixture
def web(service):
    return service.answer
