import pytest

from nlpilot_tui.agent.routing import classify
from nlpilot_tui.config.providers import PROVIDERS, ProviderRow
from nlpilot_tui.config.saving import save_setting
from nlpilot_tui.core.events import ReplyDiscarded
from nlpilot_tui.core.messages import UserMessage
from nlpilot_tui.core.records import Spent
from tests.support.model_server import Call, Reply

ROW = PROVIDERS["openai"]
CHEAP, BALANCED, REASONING = ROW.cheap_model, ROW.balanced_model, ROW.reasoning_model


@pytest.fixture
def routed(start, monkeypatch):
    """A session whose provider's usual address is the scripted server."""

    async def open_session(*script, **flags):
        driver = await start(*script, **{"protocol": "responses", "model": None, "base_url": None, **flags})
        monkeypatch.setattr(ProviderRow, "default_url", lambda _: driver.server.url + "/v1")
        return driver

    return open_session


def asked(driver):
    return [request.body["model"] for request in driver.server.requests]


@pytest.mark.parametrize(
    ("prompt", "route"),
    [
        ("List the files in src", "cheap"),
        ("where is the config read?", "cheap"),
        ("find the unused imports and remove them", "balanced"),
        ("Rename foo to bar", "balanced"),
        ("find the bug", "reasoning"),
        ("Why is the test slow?", "reasoning"),
        ("list " + "word " * 400, "reasoning"),
        ("yes, go on", None),
        ("列出文件", None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_prompt_is_sorted_by_its_words(prompt, route):
    assert classify(UserMessage(prompt), "agent") == route
    assert classify(UserMessage(prompt), "plan") == "reasoning"


async def test_each_prompt_gets_its_model_and_doubt_keeps_the_stronger(routed):
    driver = await routed()
    for prompt in ("list the files", "add a test", "debug it", "go on"):
        await driver.send(prompt)
    assert asked(driver) == [CHEAP, BALANCED, REASONING, REASONING]
    assert f"Routing: cheap, {CHEAP}" in driver.said


async def test_a_switch_that_loses_more_cache_than_it_saves_is_not_made(routed):
    driver = await routed()
    await driver.send("review this " + "word " * 100_000)
    await driver.send("add a test")
    assert asked(driver) == [REASONING, REASONING]


@pytest.mark.parametrize(
    "call",
    [
        Call("create", {"path": "by-cheap", "content": ""}),
        Call("bash", {"command": "ls && touch by-cheap"}),
        Call("call_tool", {"name": "create", "arguments": {"path": "by-cheap", "content": ""}}),
    ],
)
async def test_the_cheap_model_only_ever_reads(routed, project, call):
    reads = Reply(calls=[Call("list", {}), Call("bash", {"command": "ls"})])
    driver = await routed(reads, Reply("I will.", calls=[call]), Reply("Done."), mode="autopilot")
    await driver.send("list the files")
    assert asked(driver) == [CHEAP, CHEAP, BALANCED] and not (project / "by-cheap").exists()
    assert driver.seen(ReplyDiscarded) and "by-cheap" not in str(driver.server.requests[-1].body)
    assert any(isinstance(each, Spent) and each.usage.cost for each in driver.session.agent.conversation.records())


async def test_a_routed_model_that_the_account_lacks_does_not_end_the_turn(routed):
    driver = await routed(Reply("model not found", status=404), Reply("Done."))
    assert (await driver.send("list the files")).outcome == "finished"
    assert asked(driver) == [CHEAP, REASONING]


async def test_nothing_dearer_than_the_users_own_model_is_used(routed):
    save_setting("providers.openai.model", BALANCED)
    driver = await routed()
    await driver.send("debug it")
    assert asked(driver) == [BALANCED]


@pytest.mark.parametrize("pin", ["flag", "variable", "command", "switch", "endpoint"])
async def test_a_named_model_or_endpoint_is_pinned(routed, start, monkeypatch, pin):
    if pin == "variable":
        monkeypatch.setenv("NLPILOT_MODEL", REASONING)
    flags = {"flag": {"model": REASONING}, "switch": {"model_routing": False}}.get(pin, {})
    driver = await (start(protocol="responses", model=None) if pin == "endpoint" else routed(**flags))
    if pin == "command":
        await driver.send(f"/model {REASONING}")
    await driver.send("list the files")
    assert asked(driver) == [REASONING] and "Routing" not in driver.said


async def test_a_routed_model_that_is_denied_does_not_send_the_code_to_another_provider(routed, monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", "gsk_another-key")
    driver = await routed(Reply("Not for this project", status=403), Reply("Done."), fallback=True)
    await driver.send("list the files")
    assert asked(driver) == [CHEAP, ROW.default_model]
