"""From the description of a target to one that can be asked."""

from .base import Surroundings, Target
from .http import HttpTarget
from .lightrag import LightRagTarget
from .process import CommandTarget, FunctionTarget
from .spec import TargetSpec


def open_target(spec: TargetSpec, around: Surroundings) -> Target:
    if (settings := spec.lightrag_settings()) is not None:
        return LightRagTarget(settings, spec.params, around)
    if spec.http is not None:
        return HttpTarget(spec.http, spec.params, around)
    if spec.command is not None:
        return CommandTarget(spec.command, spec.params, around)
    assert spec.function is not None
    return FunctionTarget(spec.function, spec.params, around)
