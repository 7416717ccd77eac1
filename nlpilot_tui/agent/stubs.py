"""Decide which old tool results give way to one-line stubs, and when that pays."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from nlpilot_tui.agent.condense import first_failure
from nlpilot_tui.agent.conversation import Conversation
from nlpilot_tui.agent.outputs import outputs_folder, save_output
from nlpilot_tui.core.messages import AssistantMessage, Frozen, ToolResult
from nlpilot_tui.core.records import Masked
from nlpilot_tui.core.text import one_line, short_number

if TYPE_CHECKING:
    from nlpilot_tui.agent.agent import Agent

NEWEST_KEPT = 10
WORKING_FILES = 5
SMALLEST_CHARS = 400  # below this, a stub saves next to nothing
STUB_TOKENS = 35
LEAST_SAVING = 6000  # tokens; short sessions are left alone
CACHE_READ, CACHE_WRITE = 0.1, 1.25  # of the input price


def reset_pays(rent_tokens: int, rewritten_tokens: int) -> bool:
    """The cost rule: drop old text once keeping it has cost as much as dropping it would.

    `rent_tokens` is its size times the requests that it has been carried through since it grew old. Dropping it
    loses the cache for all that follows, which is `rewritten_tokens`. Whatever the session does next, this costs at
    most twice what foresight would, and it gives the cheapest batch size for a session that grows steadily.
    """
    return CACHE_READ * rent_tokens >= (CACHE_WRITE - CACHE_READ) * rewritten_tokens


class Stale(Frozen, frozen=True):
    """The results that could be stubbed now."""

    results: list[ToolResult]
    pays: bool


def find_stale(conversation: Conversation) -> Stale:
    working = list(conversation.changed_files)[-WORKING_FILES:]
    stale: list[ToolResult] = []
    following = requests = saving = rent = rewritten = 0
    held: set[str] = set()  # the calls that a newer result repeats
    after: list[int] = []  # for each result, newest first: how many requests have followed it
    for message, tokens in zip(reversed(conversation.messages), reversed(conversation.sizes), strict=True):
        following += tokens
        requests += isinstance(message, AssistantMessage)
        if not isinstance(message, ToolResult) or message.call_id in conversation.masked:
            continue
        after.append(requests)
        if message.lasting or (len(message.text) < SMALLEST_CHARS and not message.images):
            continue
        is_current_read = _reads_one_of(message, working) and message.title not in held
        held.add(message.title)
        if len(after) > NEWEST_KEPT and not is_current_read:
            stale.append(message)
            saving += tokens - STUB_TOKENS
            rent += (tokens - STUB_TOKENS) * (after[-NEWEST_KEPT - 1] + 1)
            rewritten = following - saving
    return Stale(stale, saving >= LEAST_SAVING and reset_pays(rent, rewritten))


def mask(agent: "Agent", results: Iterable[ToolResult]) -> None:
    if stubs := dict(_stubs(agent, results)):
        agent.conversation.append(Masked(stubs))
        agent.remind(f"Old results are now stubs. To read one again, view its file in {outputs_folder(agent)}", "stubs")


def _reads_one_of(result: ToolResult, files: list[str]) -> bool:
    return result.exit_code in (None, 0) and any(name in result.title for name in files)


def _stubs(agent: "Agent", results: Iterable[ToolResult]) -> Iterator[tuple[str, str]]:
    for result in results:
        try:
            file = Path(result.saved or save_output(agent, result.call_id, result.text))
        except OSError:
            continue  # what cannot be got back is not taken away
        status = f"exit {result.exit_code}" if result.exit_code else result.status
        facts = [f"{result.name} {one_line(result.title, 40)}", f"{short_number(len(result.text))} chars", status]
        if result.status != "ok" or result.saved:
            facts.append(one_line(first_failure(result.text), 120))
        yield result.call_id, f"[{'; '.join(filter(None, facts))}; {file.name}]"
