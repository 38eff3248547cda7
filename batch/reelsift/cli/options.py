"""Turn the declared settings into command-line options."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from reelsift.settings import Settings

Command = TypeVar("Command", bound=Callable[..., None])

# Only the parsing is Typer's. `Settings` checks the values, for every interface alike.
_BY_METAVAR: dict[str, Any] = {
    "": bool,
    "N": int,
    **dict.fromkeys(("DIR", "FILE"), Path),
    **dict.fromkeys(("S", "SECONDS", "RATIO"), float),
}


def with_settings(verb: str) -> Callable[[Command], Command]:
    """Replace a command's `**settings` with an option for each. One not given is None."""

    def decorate(command: Command) -> Command:
        own = list(inspect.signature(command).parameters.values())[:-1]
        for setting in fields(Settings):
            about = setting.metadata
            if verb in about["verbs"]:
                kind = _BY_METAVAR.get(about["metavar"], str)
                kind = list[str] if isinstance(setting.default, tuple) else kind
                default = ", ".join(setting.default) if kind == list[str] else setting.default  # type: ignore[arg-type]
                option = typer.Option(
                    "--" + (about["flag"] or setting.name.replace("_", "-")),
                    help=about["help"] + (f" Default: {default}." if default else ""),
                    metavar=about["metavar"] or None,
                )
                annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
                keyword = inspect.Parameter.KEYWORD_ONLY
                own.append(
                    inspect.Parameter(setting.name, keyword, default=None, annotation=annotation)
                )
        command.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in own}
        return command

    return decorate


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
