"""Commands for what the agent may do, and where."""

from typing import TYPE_CHECKING

from nlpilot_tui.agent.features.rules import Rules
from nlpilot_tui.core.errors import NlpilotError
from nlpilot_tui.core.messages import UserMessage
from nlpilot_tui.core.modes import MODES
from nlpilot_tui.core.questions import Choice, Option
from nlpilot_tui.policy.rule_mistakes import mistakes
from nlpilot_tui.policy.rules import parse_rules
from nlpilot_tui.session.registry import command

if TYPE_CHECKING:
    from nlpilot_tui.session.session import Session


async def switch_mode(session: "Session", name: str) -> None:
    chosen = next((each for each in MODES if each == name.strip().lower()), None)
    if chosen is None:
        raise NlpilotError(f"There is no mode {name!r}. Choose {', '.join(MODES)}.")
    session.set_mode(chosen)
    session.say(f"Mode: {chosen}. {MODES[chosen]}.")
    await session.agent.gate.sandboxes()


@command("mode", "[name]", instant=True)
async def mode(session: "Session", argument: str) -> None:
    """Choose how much may run unasked."""
    current = session.agent.gate.mode
    options = tuple(Option(name, name, summary) for name, summary in MODES.items())
    await switch_mode(session, argument or await session.channel.ask(Choice("Mode", options, current)) or current)


@command("ask", "[question]")
async def ask(session: "Session", argument: str) -> None:
    """Switch to ask mode, which only reads and explains."""
    await switch_mode(session, "ask")
    if argument:
        await session.prompt(UserMessage(argument))


@command("allow", "[rule]", instant=True)
async def allow(session: "Session", argument: str) -> None:
    """Let a tool run unasked for this session, or list the rules."""
    gate = session.agent.gate
    if problem := next(mistakes([argument], session.agent.feature(Rules).servers), ""):
        raise NlpilotError(problem)
    if rules := parse_rules([argument]):
        gate.remember(rules)
        denied = [str(rule) for rule in gate.denied if any(rule.names(each.tool) for each in rules)]
        but = f" The deny rule {', '.join(denied)} still wins." if denied else ""
        session.say(f"Allowed for this session: {', '.join(map(str, rules))}.{but}")
    else:
        lines = [*(f"allow  {rule}" for rule in gate.allowed), *(f"deny   {rule}" for rule in gate.denied)]
        session.show("Rules", "\n".join(lines) or "There are none. Add one with, for instance, /allow bash(npm test:*)")


@command("cwd", "[folder]")
async def cwd(session: "Session", argument: str) -> None:
    """Show the working folder, or move to another."""
    workspace = session.agent.workspace
    folder = workspace.resolve(argument.strip("'\""))
    if not folder.is_dir():
        raise NlpilotError(f"{folder} is not a folder. Name one that exists.")
    if folder != workspace.root:
        await session.move_to(folder)
    session.say(f"Working in {folder}")


@command("scope", "[add|exclude|remove hosts]", instant=True)
async def scope(session: "Session", argument: str) -> None:
    """Show or change the hosts that you are authorised to scan."""
    from nlpilot_tui.policy.scope import add_to_scope, load_scope, remove_from_scope

    verb, *words = argument.replace("=", " ").split() or ["list"]
    split = words.index("--exclude") if "--exclude" in words else len(words)
    hosts, excluded = [each for each in words[:split] if each != "--targets"], words[split + 1 :]
    if verb == "add":
        add_to_scope(hosts, excluded)
    elif verb == "exclude":
        add_to_scope((), hosts)
    elif verb == "remove":
        remove_from_scope(hosts)
    elif verb != "list":
        raise NlpilotError(f"/scope cannot {verb!r}. Use list, add, exclude or remove.")
    session.show("Scope", load_scope().describe())
