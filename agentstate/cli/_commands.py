"""The kinds of command: how their examples are shown, and how they get their `State`."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import click

from agentstate.api import State


def together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Several options and arguments as one decorator, for commands that share them."""
    return lambda function: reduce(lambda inner, add: add(inner), reversed(options), function)


class Documented(click.Command):
    """The last lines of its docstring are examples, each after a `$`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.help, *self._examples = map(str.strip, (self.help or "").split("$ "))

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self._examples:
            with formatter.section("Examples"):
                formatter.write("".join(f"  {each}\n" for each in self._examples))

    def call(self, ctx: click.Context, *first: object) -> Any:
        """`--json` is left out, since only the functions that print need it."""
        assert self.callback
        given = {name: value for name, value in ctx.params.items() if name != "as_json"}
        return ctx.invoke(self.callback, *first, **given)

    def invoke(self, ctx: click.Context) -> Any:
        return self.call(ctx)


class WithState(Documented):
    """Its function takes an open `State` first. With `lazy`, it can run with no database."""

    def __init__(self, *args: Any, lazy: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._is_lazy = lazy

    def invoke(self, ctx: click.Context) -> Any:
        with State(lazy=self._is_lazy) as state:
            return self.call(ctx, state)


class Group(click.Group, Documented):
    command_class = WithState
