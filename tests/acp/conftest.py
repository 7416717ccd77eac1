import pytest

from nlpilot_tui.core.options import Options
from tests.support.acp_editor import FakeEditor
from tests.support.harness import model_settings


@pytest.fixture
async def connect(serve, project):
    """Like `start`, through ACP. `can` is the editor's capabilities; with `new=False` it opens no session."""
    editors = []

    async def open_editor(*script, answers=(), can=None, new=True, protocol="chat", **overrides):
        server = serve(*script) if protocol else None
        settings = model_settings(server, protocol) if server else {}
        editors.append(editor := FakeEditor(Options(project, settings | overrides), answers))
        editor.server = server
        editor.hello = await editor.request("initialize", protocolVersion=1, clientCapabilities=can or {})
        if new:
            await editor.new(project)
        return editor

    yield open_editor
    for editor in editors:
        await editor.close()
