"""Reads a list or a mapping that a program has printed into a cell."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|[\w.+-]+|\S""", re.DOTALL)
_NUMBER = re.compile(r"-?\d+(\.\d*)?([eE][+-]?\d+)?")
_WRAPPERS = {"array", "list", "set", "frozenset", "np.str_", "np.int64", "np.int32", "np.float64"}


def read_list(text: str) -> list[Any] | None:
    """Return the items of a list as JSON, Python or NumPy prints one. Nothing is evaluated."""
    if not text.endswith(("]", ")", "}")):
        return None
    try:
        with warnings.catch_warnings(action="error"):
            value = _value(ast.parse(_as_python(text), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    if isinstance(value, dict):
        return [value] if value else []
    if not isinstance(value, list):
        return None
    return [item for item in value if item is not None]


def _as_python(text: str) -> str:
    """Put numbers in quotes, so that they stay as written, and add the commas that NumPy omits."""
    tokens = [""]
    for token in TOKEN.findall(text):
        if _NUMBER.fullmatch(token):
            token = repr(token)
        elif token.startswith('"'):
            # JSON has escapes that Python reads otherwise, such as `\/` and surrogate pairs.
            with suppress(ValueError):
                token = ascii(json.loads(token, strict=False))
        if token.startswith(("'", '"', "{")) and tokens[-1].endswith(("'", '"', "}")):
            tokens.append(",")
        tokens.append(token)
    return " ".join(tokens).strip()


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=str() | None):
            return node.value
        case ast.Name(id="nan" | "NaN" | "null"):
            return None
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            return [_value(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            pairs = {str(_value(k)): _value(v) for k, v in zip(keys, values, strict=True)}
            if len(pairs) == len(keys):
                return pairs
        case ast.Call(func=ast.Name(id="c"), args=items):  # R's vector
            return [_value(item) for item in items]
        case ast.Call(func=function, args=items) if ast.unparse(function) in _WRAPPERS:
            return _value(items[0]) if items else []
    raise ValueError("not a plain value")
