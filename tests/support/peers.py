"""Install other terminal agents, and point them at the scripted server. Run them only on loopback."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.harness import KEY
from tests.support.real import CACHE, node_path, npm

PACKAGES = {
    "claude": "@anthropic-ai/claude-code",
    "codex": "@openai/codex",
    "copilot": "@github/copilot",
    "pi": "@earendil-works/pi-coding-agent",
}


@dataclass
class Launch:
    interactive: list[str]
    one_shot: list[str]  # the prompt is appended
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # under the home

    def set_up(self, home):
        """Write its files into a scratch home, and return its environment."""
        for name, text in self.files.items():
            Path(home, name).parent.mkdir(parents=True, exist_ok=True)
            Path(home, name).write_text(text)
        return {"HOME": str(home), "SHELL": "/bin/bash", "LANG": "C.UTF-8", **self.env}


def install(name):
    return npm(name, PACKAGES[name])


def installed():
    return [name for name in PACKAGES if (CACHE / name / ".installed").exists()]


def launch(name, url, project):
    """How to run a peer against the server at `url`, with its first-run questions answered."""
    found = _LAUNCHERS[name](install(name), url, project)
    found.env["PATH"] = node_path()
    return found


def _binary(modules, pattern):
    return str(next(modules.glob(pattern)))


def _claude(modules, url, project):
    argv = [
        _binary(modules, "@anthropic-ai/claude-code-*64/claude"),
        "--allowedTools=Bash",
        "--model=claude-sonnet-5-6",
    ]
    state = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [KEY[-20:]]},
        "projects": {str(project): {"hasTrustDialogAccepted": True}},
    }
    env = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    return Launch(argv, [*argv, "--permission-mode=default", "-p"], env, {".claude.json": json.dumps(state)})


def _codex(modules, url, project):
    binary = _binary(modules, "@openai/codex-*/vendor/*/bin/codex")
    config = f"""model = "scripted"
model_provider = "local"
model_context_window = 1000000
approval_policy = "never"
sandbox_mode = "workspace-write"
check_for_update_on_startup = false
analytics.enabled = false
model_providers.local = {{ name = "local", base_url = "{url}/v1", env_key = "LOCAL_KEY", wire_api = "responses" }}
projects."{project}".trust_level = "trusted"
"""
    return Launch([binary], [binary, "exec"], {"LOCAL_KEY": KEY}, {".codex/config.toml": config})


def _copilot(modules, url, project):
    argv = [_binary(modules, "@github/copilot-*64/copilot"), "--allow-all-tools", "--no-auto-update"]
    env = {
        "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
        "COPILOT_PROVIDER_API_KEY": KEY,
        "COPILOT_PROVIDER_MAX_PROMPT_TOKENS": "1000000",
        "COPILOT_MODEL": "scripted",
        "COPILOT_OFFLINE": "true",
    }
    config = {"trustedFolders": [str(project)], "banner": "never"}
    return Launch(argv, [*argv, "-p"], env, {".copilot/config.json": json.dumps(config)})


def _pi(modules, url, _project):
    argv = [str(modules / ".bin/pi"), "--provider", "local", "--model", "scripted"]
    models = [{"id": "scripted", "contextWindow": 1000000}]
    provider = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": KEY, "models": models}
    files = {".pi/agent/models.json": json.dumps({"providers": {"local": provider}})}
    return Launch(argv, [*argv, "-p"], {"PI_OFFLINE": "1"}, files)


_LAUNCHERS = {"claude": _claude, "codex": _codex, "copilot": _copilot, "pi": _pi}
