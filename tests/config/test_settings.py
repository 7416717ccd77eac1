import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from nlpilot_tui.config.files import write_atomically
from nlpilot_tui.config.layers import settings_file
from nlpilot_tui.config.saving import save_setting
from nlpilot_tui.config.settings import Settings, load_settings
from nlpilot_tui.core.errors import ConfigError


@pytest.fixture
def load(project):
    def load(user=None, in_project=None, trusted=True, **flags):
        for path, text in ((settings_file(), user), (settings_file(project), in_project)):
            if text is not None:
                write_atomically(path, text)
        return load_settings(project, trusted=trusted, overrides=flags)

    return load


def test_flags_outrank_variables_then_the_project_then_the_user(load, monkeypatch):
    assert load("max_steps = 1").max_steps == 1
    assert load(in_project="max_steps = 2").max_steps == 2
    monkeypatch.setenv("NLPILOT_MAX_STEPS", "3")
    assert (load().max_steps, load().source("max_steps")) == (3, "environment")
    assert load(max_steps=4).max_steps == 4


def test_an_untrusted_project_is_not_even_read(load):
    assert load(in_project='base_url = "http://elsewhere"\nnonsense', trusted=False).base_url is None


def test_rules_and_folders_add_up(load, monkeypatch, project, home):
    monkeypatch.setenv("NLPILOT_DENY_TOOLS", "edit, bash(a,b)")
    settings = load('deny_tools = "view"\nadd_dirs = ["~/a"]', 'deny_tools = []\nadd_dirs = "b"', deny_tools=["grep"])
    assert settings.deny_tools == ["view", "edit", "bash(a,b)", "grep"]
    assert settings.add_dirs == [home / "a", project / "b"]


def test_a_project_cannot_ask_for_keys(load):
    assert load('pass_env = ["A"]', 'pass_env = ["OPENAI_API_KEY"]').pass_env == ["A"]


def test_case_hyphens_and_aliases_are_read_as_meant(load):
    settings = load('Max-Steps = "7"\nmode = "Plan"\nprovider = "Gemini"\n[providers.Claude]\nmodel = "m"')
    assert (settings.max_steps, settings.mode, settings.provider) == (7, "plan", "google")
    assert settings.of("anthropic").model == "m"


def test_a_stored_model_and_address_stay_with_their_provider(load):
    settings = load('provider = "openai"\nmodel = "m"\nbase_url = "http://mine/v1"', provider="anthropic")
    assert (settings.model, settings.base_url) == (None, None)
    assert (settings.of("openai").model, settings.of("openai").base_url) == ("m", "http://mine/v1")


def test_an_address_alone_is_a_custom_server_and_never_a_vendors(load):
    assert load('base_url = "http://mine/v1"').provider == "custom"
    assert load(provider="openai").base_url is None


def test_variables_apply_to_the_starting_provider_unless_they_name_another(load, monkeypatch):
    monkeypatch.setenv("NLPILOT_BASE_URL", "http://mine")
    assert load('provider = "groq"', provider="openai").base_url == "http://mine"
    monkeypatch.setenv("NLPILOT_PROVIDER", "groq")
    assert load(provider="openai").base_url is None


def test_the_npm_credentials_are_the_lowest_layer(load, home):
    stored = {"provider": "anthropic", "apiKey": "k", "model": "m", "baseUrl": "https://mine/anthropic/v1"}
    write_atomically(home / ".nlpilot/credentials", json.dumps(stored))
    assert (load().provider, load().model, load().base_url) == ("anthropic", "m", "https://mine/anthropic")
    assert (load('provider = "groq"').model, load().base_url) == (None, None)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("# deny_tool = 1\ndeny_tool = []", "line 2: there is no setting `deny_tool`. Did you mean `deny_tools`?"),
        ("\n\nmax-steps = 0", "line 3: `max_steps` cannot be 0: it should be greater than 0."),
        ('mode = "fast"', "'ask', 'plan', 'agent', 'sandbox' or 'autopilot'"),
        ('provider = "nobody"', "Choose one of anthropic, openai"),
        ('base_url = "localhost:80"', "a whole address"),
        ('api_key = "hush-hush"', "keys do not belong in settings"),
        ('[providers.groq]\napi_key = "hush-hush"', "line 2: a provider's table takes"),
        ("deny_tools = [1]", "`deny_tools` cannot be 1"),
    ],
)
def test_a_mistake_is_named_with_its_place(load, text, words):
    with pytest.raises(ConfigError, match=re.escape(words)) as caught:
        load(text)
    assert str(settings_file()) in str(caught.value) and "hush" not in str(caught.value)


def test_a_bad_variable_is_named(load, monkeypatch):
    monkeypatch.setenv("NLPILOT_MAX_COST", "lots")
    with pytest.raises(ConfigError, match="NLPILOT_MAX_COST"):
        load()


def test_switching_provider_files_the_old_ones_model_under_it(load):
    load('# mine\nprovider = "openai"\nmodel = "m"  # liked\nbase_url = "http://mine/v1"\n')
    save_setting("provider", "groq")
    assert (load().model, load().base_url) == (None, None)
    save_setting("provider", "openai")
    assert (load().model, load().base_url) == ("m", "http://mine/v1")
    assert "# mine" in settings_file().read_text() and "# liked" in settings_file().read_text()


@pytest.mark.parametrize(
    "text",
    ["", '[providers.openai]\nmodel = "o"', 'providers.openai.model = "o"', 'providers = {openai = {model = "o"}}'],
)
def test_a_table_is_saved_into_however_it_was_written(load, text):
    load(text)
    for key, value in (("providers.groq.model", "g"), ("theme", "dim"), ("keys.app.quit", "f1"), ("max_cost", "2")):
        save_setting(key, value)
    settings = load()
    assert (settings.of("groq").model, settings.theme, settings.keys) == ("g", "dim", {"app.quit": "f1"})
    assert settings.max_cost == 2 and settings.of("openai").model == ("o" if text else None)


def test_a_bad_value_is_not_saved_and_a_mistyped_key_can_be_removed(load):
    write_atomically(settings_file(), "Max-Step = 1\n")
    with pytest.raises(ConfigError):
        save_setting("max_steps", "many")
    save_setting("max_step", None)
    assert load().max_steps == 200


def test_instances_that_save_at_once_lose_nothing(load):
    load("# mine\n")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: save_setting(f"keys.{name}", "f1"), "abcd"))
    assert sorted(load().keys) == list("abcd") and "# mine" in settings_file().read_text()


def test_the_manual_lists_every_setting_with_its_default():
    manual = (Path(__file__).parents[2] / "docs/settings.md").read_text(encoding="utf-8")
    listed = dict(re.findall(r"^\| `(\w+)` \| (.*?) ?\|", manual, re.MULTILINE))
    defaults = Settings().model_dump(mode="json")
    assert listed.keys() == defaults.keys()
    for key, default in defaults.items():
        if isinstance(default, int | str):
            assert listed[key] == f"`{json.dumps(default)}`", key
