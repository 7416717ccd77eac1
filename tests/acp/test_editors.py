"""What particular editors send."""

import json

import pytest

from tests.support.acp_editor import Refused
from tests.support.harness import until
from tests.support.mcp_server import PNG
from tests.support.mcp_sessions import HttpServer
from tests.support.model_server import Call, Reply


def link(uri):
    return {"type": "resource_link", "uri": uri, "name": "open file"}


async def test_the_open_file_is_no_argument_of_a_command(connect, project):
    editor = await connect()
    await editor.prompt("/mode plan", link((project / "a.py").as_uri()))
    assert editor.updates("current_mode_update")[-1]["currentModeId"] == "plan"


async def test_a_command_that_takes_a_question_keeps_its_files(connect, project):
    (project / "a.py").write_text("plum = 1")
    embedded = {"type": "resource", "resource": {"uri": (project / "a.py").as_uri(), "text": "plum = 1"}}
    editor = await connect()
    await editor.prompt("/ask explain ", embedded, link("http://[odd"))
    assert "plum = 1" in json.dumps(editor.server.requests[-1].body)
    with pytest.raises(Refused, match="cannot take an image"):
        await editor.prompt("/ask what is this", {"type": "image", "mimeType": "image/png", "data": PNG})


@pytest.mark.parametrize(
    "servers", [{}, {"mcpServers": {}}, {"mcpServers": [{"name": "a", "command": "no-such-server"}]}]
)
async def test_an_empty_list_may_be_left_out(connect, project, servers):
    editor = await connect(new=False)
    assert (await editor.request("session/new", cwd=str(project), **servers))["sessionId"]


async def test_a_method_that_is_no_text_is_the_editors_fault(connect):
    editor = await connect(new=False)
    editor.send(id=9, method=["x"])
    await until(lambda: "error" in editor.received[-1])
    assert editor.received[-1]["error"]["code"] == -32700


async def test_an_http_server_gets_the_editors_headers(connect, project):
    editor = await connect(
        Reply(calls=[Call("web__echo", {"text": "plum"})]), Reply("Ok."), mode="autopilot", new=False
    )
    with HttpServer() as web:
        headers = [{"name": "X-Flavour", "value": "pear"}]
        await editor.new(project, mcpServers=[{"type": "http", "name": "web", "url": web.url, "headers": headers}])
        await editor.prompt("Echo")
        await editor.request("session/close", sessionId=editor.session)
    assert "plum" in editor.server.requests[-1].results[0] and web.seen[-1][1]["X-Flavour"] == "pear"
