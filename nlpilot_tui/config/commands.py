"""Prompts that users keep in files and send as slash commands."""

import re

from nlpilot_tui.config.sources import Document, Sources

_PLACEHOLDER = r"\$(ARGUMENTS\b|[1-9](?![\d]|[.,]\d))"


def load_commands(sources: Sources) -> dict[str, Document]:
    """By lower-case name; `git/commit.md` is `git:commit`."""
    commands: dict[str, Document] = {}
    for place, document in sources.documents("commands"):
        commands.setdefault(re.sub(r"[^\w:-]", "-", place[:-3].replace("/", ":")).lower(), document)
    return commands


def fill(template: str, arguments: str) -> str:
    """The prompt with `$ARGUMENTS` and `$1` to `$9` filled in. Arguments that have no place follow it."""
    quoted = re.findall(r"""(?:"([^"]*)"|'([^']*)')(?!\S)|(\S+)""", arguments)
    values = {"ARGUMENTS": arguments, **{str(place): "".join(word) for place, word in enumerate(quoted, 1)}}
    text, places = re.subn(_PLACEHOLDER, lambda found: values.get(found[1], ""), template.strip())
    return text if places else f"{text}\n\n{arguments}".strip()
