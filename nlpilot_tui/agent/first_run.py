"""Find a model when none is set up: a key in the environment, a server on this machine, or else the wizard."""

import os

from nlpilot_tui.agent.connections import Connections
from nlpilot_tui.agent.login import log_in
from nlpilot_tui.config.catalog import known_models
from nlpilot_tui.config.endpoints import configured_providers, lack
from nlpilot_tui.config.keys import STARTING_KEY
from nlpilot_tui.config.providers import PROVIDERS
from nlpilot_tui.core.errors import ConfigError
from nlpilot_tui.core.events import Notice

NOTHING_SET_UP = """\
No model is set up. Do one of these:
  nlpilot login                       choose a provider, or a local model that needs no key
  export ANTHROPIC_API_KEY=...        or OPENAI_API_KEY, GEMINI_API_KEY, GROQ_API_KEY, OPENROUTER_API_KEY
  nlpilot set openai --stdin          store a key
  nlpilot --provider custom --base-url URL --model ID"""
# Only prefixes that one vendor alone uses: a plain `sk-` could be anyone's.
KEY_PREFIXES = {
    "sk-ant-": "anthropic",
    "sk-proj-": "openai",
    "AIza": "google",
    "gsk_": "groq",
    "sk-or-": "openrouter",
    "nvapi-": "nvidia",
}


async def first_run(connections: Connections, model: str = "") -> tuple[str, str]:
    """A provider, and a model or nothing. Raises a `ConfigError` with the commands that would help."""
    settings, channel = connections.settings, connections.channel
    model = model or settings.model or ""
    if settings.provider:
        if not (problem := lack(settings.provider, settings)):
            return settings.provider, model
    elif found := _by_key(connections, model) or await _by_server(connections):
        channel.emit(Notice(f"Using {found}, which was found on this machine. `nlpilot login` chooses another."))
        return found, model
    elif os.environ.get(STARTING_KEY):
        problem = f"{STARTING_KEY} is set, but not whose it is. Pass --provider NAME, or set NLPILOT_PROVIDER."
    else:
        problem = NOTHING_SET_UP
    if channel.interactive and (chosen := await log_in(connections, settings.provider)):
        return chosen
    raise ConfigError(problem)


def _by_key(connections: Connections, model: str) -> str | None:
    settings, key = connections.settings, os.environ.get(STARTING_KEY, "").strip()
    if owner := next((name for prefix, name in KEY_PREFIXES.items() if key.startswith(prefix)), None):
        settings.provider = owner
        return owner
    ready = configured_providers(settings)
    offering = (name for name in ready if connections.info(name, model).id in (each.id for each in known_models(name)))
    # A team's access key is set for nlpilot alone, so it says more than a vendor's variable does.
    return "gateway" if "gateway" in ready else next(offering, None) or next(iter(ready), None)


async def _by_server(connections: Connections) -> str | None:
    from nlpilot_tui.providers.local_probe import find_server

    found = await find_server(connections.settings.local_servers)
    if found is None:
        return None
    if found.base_url != PROVIDERS[found.provider].base_url:
        connections.settings.of(found.provider).base_url = found.base_url
    return found.provider
