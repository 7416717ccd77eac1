"""Colour themes: the files that ship in themes/, and the user's own."""

import re
import tomllib
from pathlib import Path
from typing import Any

from nlpilot_tui.config import paths
from nlpilot_tui.core.errors import ConfigError
from nlpilot_tui.core.messages import Frozen

_PACKAGE = Path(__file__).parent.parent
# Inside the package in a wheel, and beside it in a checkout.
_SHIPPED = _PACKAGE / "themes" if (_PACKAGE / "themes").is_dir() else _PACKAGE.parent / "themes"
_COLOUR = re.compile(r"#?([0-9a-f]{3}|[0-9a-f]{6})")


class Theme(Frozen, frozen=True):
    """Every colour is `#rrggbb`."""

    name: str
    background: str
    surface: str
    text: str
    muted: str
    accent: str
    border: str
    success: str
    warning: str
    error: str
    selection: str
    added: str  # behind an added line of a diff
    removed: str
    keyword: str
    string: str
    number: str
    comment: str
    function: str
    type: str


COLOURS = Theme.__struct_fields__[1:]


def theme_names() -> list[str]:
    return sorted({path.stem for folder in (_SHIPPED, _own_folder()) for path in folder.glob("*.toml")})


def load_theme(name: str = "default") -> Theme:
    """Raises `ConfigError`. A user's theme takes what it leaves out from the shipped theme that it `inherits`."""
    names = theme_names()
    found = name if name in names else next((each for each in names if each.lower() == name.lower()), None)
    if found is None:
        raise ConfigError(f"There is no theme called {name}. Choose from: {', '.join(names)}.")
    own = _own_folder() / f"{found}.toml"
    return Theme(found, **(_own_colours(own) if own.is_file() else _shipped_colours(found)))


def _own_folder() -> Path:
    return paths.config_dir() / "themes"


def _shipped_colours(name: str) -> dict[str, str]:
    return tomllib.loads((_SHIPPED / f"{name}.toml").read_text("utf-8"))


def _own_colours(path: Path) -> dict[str, str]:
    from nlpilot_tui.config.files import read_toml

    given = {key.lower(): value for key, value in read_toml(path).items()}
    shipped = sorted(each.stem for each in _SHIPPED.glob("*.toml"))
    parent = str(given.pop("inherits", path.stem if path.stem in shipped else "default")).lower()
    if parent not in shipped:
        raise ConfigError(f"{path} inherits {parent}, which is no built-in theme. Choose from: {', '.join(shipped)}.")
    return _shipped_colours(parent) | {key: _colour(path, key, value) for key, value in given.items()}


def _colour(path: Path, key: str, value: Any) -> str:
    if key not in COLOURS:
        raise ConfigError(f"{path} sets {key}, which is no colour of a theme. Choose from: {', '.join(COLOURS)}.")
    digits = _COLOUR.fullmatch(value.strip().lower()) if isinstance(value, str) else None
    if digits is None:
        raise ConfigError(f'{path} sets {key} to {value}, which is no colour. Write it like "#58a6ff".')
    return "#" + (digits[1] if len(digits[1]) == 6 else "".join(digit * 2 for digit in digits[1]))
