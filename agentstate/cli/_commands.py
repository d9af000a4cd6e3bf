"""The kinds of command: how their examples are shown, and how they get their `State`."""

from typing import Any

import click

from agentstate.api import State


class Documented(click.Command):
    """The last lines of its docstring are examples, each after a `$`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.help, *self._examples = map(str.strip, (self.help or "").split("$ "))

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self._examples:
            with formatter.section("Examples"):
                formatter.write("".join(f"  {each}\n" for each in self._examples))


class WithState(Documented):
    """Its function takes an open `State` first. With `lazy`, it can run with no database."""

    def __init__(self, *args: Any, lazy: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._is_lazy = lazy

    def invoke(self, ctx: click.Context) -> Any:
        assert self.callback
        with State(lazy=self._is_lazy) as state:
            return ctx.invoke(self.callback, state, **ctx.params)


class Group(Documented, click.Group):
    command_class = WithState
