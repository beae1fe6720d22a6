"""Command-line options, made from the settings so that each is described once."""

from collections.abc import Callable
from typing import Any

import click

from antiphon.settings import Settings

Command = Callable[..., None]


def setting_options(*names: str) -> Callable[[Command], Command]:
    """Options for these settings. One that is not given is None, which leaves it to its variable."""

    def decorate(command: Command) -> Command:
        for name in reversed(names):
            field, flag = Settings.model_fields[name], name.replace("_", "-")
            is_switch = field.annotation == bool | None
            default = "" if field.default is None else f"  [default: {field.default}]"
            command = click.option(
                f"--{flag}/--no-{flag}" if is_switch else f"--{flag}",
                default=None,
                help=f"{field.description}{default}",
            )(command)
        return command

    return decorate


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
