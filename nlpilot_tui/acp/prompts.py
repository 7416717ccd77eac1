"""Make one message of a prompt's text, files, resources and images."""

import base64
import os
from collections.abc import Sequence
from urllib.parse import urlsplit
from urllib.request import url2pathname

from acp import schema

from nlpilot_tui.agent.agent import Agent
from nlpilot_tui.core.errors import NlpilotError
from nlpilot_tui.core.events import Notice
from nlpilot_tui.core.messages import Attachment, Image, UserMessage
from nlpilot_tui.workspace.files import MOST_IMAGE_BYTES, image_of, is_binary

NOT_AN_IMAGE = f"An image must be a whole PNG, JPEG, GIF or WebP file of up to {MOST_IMAGE_BYTES / 10**6:g} MB."


def message_of(blocks: Sequence[object], agent: Agent) -> UserMessage:
    """Raises `NlpilotError`."""
    text = ""
    extras: list[Attachment | Image] = []
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                words = block.text
            case schema.ResourceContentBlock():
                words = _link(block.uri, agent)
            case schema.ImageContentBlock():
                words = ""
                if not (image := image_of(_decoded(block.data))):
                    raise NlpilotError(NOT_AN_IMAGE)
                extras.append(image)
            case schema.EmbeddedResourceContentBlock():
                words = _name(block.resource.uri, agent)
                extras += _embedded(block.resource, words, agent)
            case _:
                raise NlpilotError("A prompt can hold text, files and images, but no audio.")
        text += (" " if text[-1:].strip() and words[:1].strip() else "") + words
    if not text.strip() and not extras:
        raise NlpilotError("The prompt is empty.")
    return UserMessage(
        text.encode(errors="replace").decode(),
        tuple(each for each in extras if isinstance(each, Attachment)),
        tuple(each for each in extras if isinstance(each, Image)),
    )


def _path(uri: str) -> str:
    parts = urlsplit(uri)
    return url2pathname(parts.path) if parts.scheme == "file" else uri if os.path.isabs(uri) else ""


def _name(uri: str, agent: Agent) -> str:
    """A file's name in the workspace, with the lines that were selected; any other address as it is."""
    if not (path := _path(uri)):
        return uri
    lines = urlsplit(uri).fragment
    return agent.workspace.display(agent.workspace.resolve(path)) + (f"#{lines}" if lines else "")


def _link(uri: str, agent: Agent) -> str:
    """A link to a file becomes a mention, which attaches it by the same rules as in the terminal."""
    if not (path := _path(uri)):
        return uri
    name, lines = agent.workspace.display(agent.workspace.resolve(path)), urlsplit(uri).fragment
    return f'@"{name}"' + (f" ({lines})" if lines else "")


def _embedded(
    resource: schema.TextResourceContents | schema.BlobResourceContents, name: str, agent: Agent
) -> list[Attachment | Image]:
    # Some editors attach whichever file is open, unasked.
    if (path := _path(resource.uri)) and agent.workspace.secrets.covers(agent.workspace.resolve(path)):
        advice = "It is a secret file: ask for it to be read, and approve that."
        agent.emit(Notice(f"{name} was not attached. {advice}", "warning"))
        return []
    data = (
        resource.text.encode(errors="replace")
        if isinstance(resource, schema.TextResourceContents)
        else _decoded(resource.blob)
    )
    if image := image_of(data, name):
        return [image]
    if is_binary(data):
        raise NlpilotError(f"{name} is neither text nor an image. {NOT_AN_IMAGE}")
    limit = agent.settings.view_bytes
    text = agent.redactor.keys(data[:limit].decode("utf-8-sig", "replace"))
    return [Attachment(name, text + (f"\n[Cut after {limit:,} of {len(data):,} bytes.]" if len(data) > limit else ""))]


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode(text)
    except ValueError as error:
        raise NlpilotError(f"An attachment is not valid base64 ({error}).") from error
