"""Slash commands are written once and work in every interface."""

import functools
import inspect
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from nlpilot_tui.core.discovery import members
from nlpilot_tui.core.messages import Frozen
from nlpilot_tui.session import commands

if TYPE_CHECKING:
    from nlpilot_tui.session.session import Session

Handler = Callable[["Session", str], Awaitable[None]]


class Command(Frozen, frozen=True):
    name: str
    summary: str
    run: Handler
    argument: str = ""  # a hint, such as "[name]"
    aliases: tuple[str, ...] = ()
    instant: bool = False  # safe beside a running turn, so it does not queue
    terminal_only: bool = False  # makes no sense in an editor


def command(
    name: str, argument: str = "", *, aliases: tuple[str, ...] = (), instant: bool = False, terminal_only: bool = False
) -> Callable[[Handler], Command]:
    """Make `async def handler(session, argument)` a command. Its docstring is its line in `/help`."""

    def register(handler: Handler) -> Command:
        summary = (inspect.getdoc(handler) or "").partition("\n")[0].rstrip(".")
        return Command(name, summary, handler, argument, aliases, instant, terminal_only)

    return register


class CommandSource(Frozen, frozen=True):
    """Commands that depend on the session, such as MCP prompts. Put one in a module beside the others."""

    commands: Callable[["Session"], list[Command]]
    wait_for: Handler | None = None  # given a name that is not there yet, waits until it would be


@functools.cache
def built_in_commands() -> list[Command]:
    return sorted(members(commands, Command), key=lambda each: each.name)


def all_commands(session: "Session") -> list[Command]:
    added = [each for source in members(commands, CommandSource) for each in source.commands(session)]
    return [*built_in_commands(), *added]


async def wait_for_command(session: "Session", name: str) -> None:
    for source in members(commands, CommandSource):
        if source.wait_for:
            await source.wait_for(session, name)
