"""Small pieces of protocol content."""

import re

from nlpilot_tui.core.messages import Image, Json


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def image_block(image: Image) -> Json:
    return {"type": "image", "mimeType": image.media_type, "data": image.base64}


def card_text(text: str) -> Json:
    """Text on a tool call's card, to be shown as it is."""
    return {"type": "content", "content": text_block(fenced(text))}


def fenced(text: str, language: str = "") -> str:
    """Editors draw text as Markdown, so outside text goes in a fence that it cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def escaped(text: str) -> str:
    """A sentence in which nothing can become a link, an image or HTML."""
    return re.sub(r"[\\\[<]", r"\\\g<0>", text)
