"""The files that `ragsnap init` writes."""

from importlib.resources import files
from pathlib import Path

from ..store.files import write_text
from ..traffic.errors import InputError

# For each starting point: the name of each file, and its template in this package.
_TEMPLATES = {
    "lightrag": {"ragsnap.yaml": "starter.yaml"},
    "agent": {
        name: f"starter_agent/{name}"
        for name in ("ragsnap.yaml", "experiment.yaml", "cases.yaml", "agent.py")
    },
}


def write_starter(kind: str) -> list[str]:
    """Write a starting point into the working folder, and return the names of its files.

    If any of them is there already, none is written.
    """
    templates = _TEMPLATES[kind]
    taken = [name for name in templates if Path(name).exists() or Path(name).is_symlink()]
    if taken and len(templates) == 1:
        raise InputError(f"{taken[0]} already exists. Edit it, or remove it first.")
    if taken:
        raise InputError(
            f"This folder already has {', '.join(taken)}, so nothing was written. "
            f"Run `ragsnap init {kind}` in an empty folder, and copy what you need."
        )
    for name, template in templates.items():
        write_text(Path(name), files(__package__).joinpath(template).read_text(encoding="utf-8"))
    return list(templates)
