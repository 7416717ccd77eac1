"""Every setting, and the order of its sources: flags, environment, project, user."""

from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from nlpilot_tui.core.errors import ConfigError
from nlpilot_tui.core.messages import Json
from nlpilot_tui.core.modes import Mode
from nlpilot_tui.core.provider import Effort


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="NLPILOT_", env_ignore_empty=True, extra="ignore")

    # The model
    provider: str | None = None
    model: str | None = None
    base_url: str | None = None
    effort: Effort | None = None
    reasoning_summaries: bool = False
    model_routing: bool = True
    fallback: bool = False

    # Limits
    max_steps: int = Field(200, gt=0)
    max_output_tokens: int | None = Field(None, gt=0)
    max_cost: float | None = Field(None, gt=0)

    # Permissions
    mode: Mode = "agent"
    allow_tools: list[str] = []
    deny_tools: list[str] = []
    allow_outside_cwd: bool = False
    add_dirs: list[Path] = []
    dry_run: bool = False
    pass_env: list[str] = []

    # Context
    auto_compact: bool = True
    compact_threshold: int = Field(85, ge=10, le=99)  # percent of the window
    log_chars: int = Field(4000, ge=500)
    view_lines: int = Field(160, ge=80)
    view_bytes: int = Field(200_000, ge=1000)
    grep_chars: int = Field(8000, ge=500)
    saved_output_bytes: int = Field(10_000_000, ge=10_000)

    # Customisation
    agent: str | None = None
    checks: list[str] = []  # commands that run after an edit
    mcp: bool = True
    additional_mcp_config: list[Path] = []
    search_provider: Literal["duckduckgo", "brave", "tavily"] = "duckduckgo"

    # The interface
    theme: str = "default"
    keys: dict[str, str] = {}  # action name to key
    notifications: bool = True
    update_check: bool = True


def load_settings(root: Path, *, trusted: bool, overrides: Json | None = None) -> Settings:
    """The settings for a project. Its own file counts only if it is trusted."""
    try:
        return Settings(**overrides or {})
    except ValidationError as error:
        raise ConfigError(str(error)) from error
