"""The command that scores a report again, which the report keeps for people to paste."""

import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

import click

from .summary import Summarised

if TYPE_CHECKING:
    from ..evaluator.targets.spec import Version

# These record, check against scores from other judgements, hold a key, or write other files.
_NOT_AGAIN = {
    *("--mode", "--record", "--into", "--api-key", "--judgements", "--save-baseline"),
    *("--baseline", "--max-drop", "--junit", "--summary", "--trec", "--json"),
}


class Repeatable(Summarised):
    """Keeps its arguments as they were typed."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[__name__] = list(args)
        return super().parse_args(ctx, args)


def command_again(
    versions: Sequence["Version"], variables: Mapping[str, str], but: Collection[str] = ()
) -> list[str]:
    """Return the words after `ragsnap`, without a credential that any version was given."""
    context = click.get_current_context()
    command = context.command
    given, _, order = command.make_parser(context).parse_args(list(context.meta[__name__]))
    known = [secret for version in versions for secret in version.secrets(variables)]
    words, flags = [command.name or ""], []
    for parameter in dict.fromkeys(order):
        flag, value = max(parameter.opts, key=len), given.get(parameter.name or "")
        if flag in _NOT_AGAIN or flag in but:
            continue
        if value is True:
            flags.append(flag)
        for text in value if isinstance(value, list) else [value]:
            if isinstance(text, str) and isinstance(parameter, click.Argument):
                words.append(_public(flag, text, known))
            elif isinstance(text, str):
                flags += [flag, _public(flag, text, known)]
    return words + flags


def _public(flag: str, text: str, known: Sequence[str]) -> str:
    from ..evaluator.targets.spec import TargetSpec, public_url
    from ..traffic.credentials.public import public_text, public_value

    if flag == "--command":
        target = TargetSpec.model_validate({"command": text})
        return shlex.join(target.public(known)["command"])
    if flag == "--param":
        name, _, value = text.partition("=")
        text = f"{name}={public_value({name: value})[name]}"
    return public_text(re.sub(r"https?://\S+", lambda url: public_url(url[0]), text), known)
