"""Store settings, checked first, in a file whose comments and spelling stay as the user wrote them."""

from collections.abc import MutableMapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from nlpilot_tui.config.files import update_toml
from nlpilot_tui.config.layers import PER_PROVIDER, npm_layer, setting_name, settings_file
from nlpilot_tui.config.settings import converted, explain
from nlpilot_tui.core.errors import ConfigError
from nlpilot_tui.core.messages import Json


def checked_address(url: str) -> str:
    return str(storable("base_url", url.strip())[1])


def save_setting(key: str, value: object, root: Path | None = None) -> None:
    """Store a setting in the user's file or, with `root`, in that project's. None removes it.

    Dots reach into tables, as in `providers.groq.model`.
    """
    save_settings({key: value}, root)


def save_settings(changes: Json, root: Path | None = None) -> None:
    """Like `save_setting`, for changes that belong together."""
    stored = dict(storable(key, value) for key, value in changes.items())

    def change(document: MutableMapping[str, Any]) -> None:
        if any(path[0] in ("provider", "providers") for path in stored):
            _file_under_provider(document, stored.get(("provider",)))
        for path, value in stored.items():
            _put(document, path, value)

    update_toml(settings_file(root), change)


def storable(key: str, value: object) -> tuple[tuple[str, ...], Any]:
    """A key as a path into the file, and its value as checked TOML data."""
    first, *rest = key.split(".", 1 if key.startswith("keys.") else 2)
    if value is None:
        return (setting_name(first), *rest), None
    try:
        data: Any = converted({setting_name(first): _nested(rest, value)}, "json")
    except ValidationError as error:
        problem = explain(error)[1]
        raise ConfigError(problem[0].upper() + problem[1:]) from error
    path = []
    for _ in range(len(rest) + 1):
        ((part, data),) = data.items()
        path.append(part)
    return tuple(path), data


def _file_under_provider(document: MutableMapping[str, Any], next_provider: object) -> None:
    """Move a top-level model or address to its provider's table, so that the next provider does not inherit it."""
    loose = {setting_name(key): document[key] for key in document if setting_name(key) in PER_PROVIDER}
    if not loose:
        return
    owner = document.get(_spelling(document, "provider")) or npm_layer().values.get("provider")
    if owner := owner or ("custom" if "base_url" in loose else next_provider):
        for key, value in loose.items():
            _put(document, (key,), None)
            _put(document, ("providers", str(owner).lower(), key), value)


def _put(table: MutableMapping[str, Any], path: tuple[str, ...], value: object) -> None:
    key = _spelling(table, path[0])
    if len(path) == 1:
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value
    elif isinstance(table.get(key), MutableMapping):
        _put(table[key], path[1:], value)
    elif value is not None:
        table[key] = _nested(path[1:], value)


def _nested(path: Sequence[str], value: object) -> object:
    return {path[0]: _nested(path[1:], value)} if path else value


def _spelling(table: MutableMapping[str, Any], key: str) -> str:
    """The key as this file spells it."""
    return next((each for each in table if setting_name(each) == setting_name(key)), key)
