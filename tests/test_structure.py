import ast
from collections import Counter

from support.command import ROOT


def test_no_two_public_classes_have_one_name():
    folders = "cli", "evaluator", "proxy", "store", "traffic"
    names = Counter(
        node.name
        for folder in folders
        for file in (ROOT / folder).rglob("*.py")
        for node in ast.parse(file.read_bytes()).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert len(names) > 300
    assert [name for name, number in names.items() if number > 1] == []
