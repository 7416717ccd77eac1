"""What a team gateway and its members agree on: the access key, the paths and the offer."""

import base64
import ipaddress
import re
from urllib.parse import urlsplit

from nlpilot_tui.config.providers import Quirks
from nlpilot_tui.core.errors import ConfigError
from nlpilot_tui.core.messages import Frozen, WireProtocol
from nlpilot_tui.core.provider import ModelInfo

VERSION = 1
KEY_PREFIX = "nlpk_"
KEY_VARIABLE = "NLPILOT_ACCESS_KEY"
OFFER_PATH = "/offer"
MODEL_PATH = "/model"  # a member's SDK takes this as its base
REVISION_HEADER = "x-nlpilot-revision"  # on each relayed answer, so that a member sees when the offer has changed
REFUSAL_HEADER = "x-nlpilot-refusal"  # the error is the gateway's own, and its message is a whole sentence


class TeamSkill(Frozen, frozen=True):
    name: str
    description: str
    text: str
    manual: bool = False  # only the user can load it


class Offer(Frozen, frozen=True):
    """All that a member needs in order to speak to the team's model."""

    version: int
    protocol: WireProtocol
    model: ModelInfo
    quirks: Quirks
    skills: tuple[TeamSkill, ...] = ()
    revision: str = ""


def body_quirks(quirks: Quirks) -> Quirks:
    """Those that shape a request's body. Headers and paths are the gateway's business, and may name variables."""
    return Quirks(quirks.reasoning, quirks.replay, cache_marks=quirks.cache_marks, patience=quirks.patience)


def new_access_key(address: str) -> str:
    import secrets

    carried = base64.urlsafe_b64encode(safe_address(address).encode()).decode().rstrip("=")
    return f"{KEY_PREFIX}{carried}.{secrets.token_urlsafe(32)}"


def is_access_key(text: str) -> bool:
    """Whether it is meant as one, whole or not."""
    return text.strip().strip("'\"").startswith(KEY_PREFIX)


def address_in(key: str) -> str:
    parts = re.fullmatch(rf"{KEY_PREFIX}([\w-]+)\.[\w-]{{43}}", key, re.ASCII)
    try:
        address = base64.urlsafe_b64decode(parts[1] + "==").decode() if parts else ""
    except ValueError:
        address = ""
    if not address:
        raise ConfigError(f"That is not a whole gateway access key. Copy all of it again, from {KEY_PREFIX} on.")
    return safe_address(address)


def safe_address(url: str) -> str:
    """A gateway's address, if keys and code can be sent there unread by others."""
    url = url.strip().rstrip("/")
    try:
        parts = urlsplit(url)
        whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        whole = False
    if not whole or not url.isprintable() or re.search(r"[\s@?#\\]", url):
        raise ConfigError("That is not a gateway's address. Write https://HOST[:PORT][/PATH], and nothing more.")
    if parts.scheme == "http" and not is_loopback(parts.hostname or ""):
        raise ConfigError(
            f"{url} is plain HTTP to another machine, which would expose keys and code. "
            "The gateway needs an https:// address, and its keys must be created with that."
        )
    return url


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
