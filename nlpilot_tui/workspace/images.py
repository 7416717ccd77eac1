"""Tell by its bytes whether a file is an image that a model would accept."""

import base64
import re

from nlpilot_tui.core.messages import Image

MOST_IMAGE_BYTES = 3_750_000  # 5 MB as base64, the lowest of the vendors' limits
# How each kind starts and ends. One cut-off image would make a vendor refuse every later request.
IMAGES = {
    "image/png": (rb"\x89PNG\r\n\x1a\n....IHDR", b"IEND"),
    "image/jpeg": (rb"\xff\xd8\xff", b"\xff\xd9"),
    "image/gif": (rb"GIF8[79]a", b"\x00;"),
    "image/webp": (rb"RIFF....WEBPVP8", b""),
}


def image_type(data: bytes) -> str | None:
    """The media type that the first bytes announce."""
    return next((kind for kind, (start, _) in IMAGES.items() if re.match(start, data, re.DOTALL)), None)


def image_of(data: bytes, name: str = "") -> Image | None:
    """The image that these bytes are, whatever their name, if it is whole and a model would accept it."""
    kind = image_type(data)
    if kind is None or len(data) > MOST_IMAGE_BYTES or IMAGES[kind][1] not in data:
        return None
    return Image(kind, base64.b64encode(data).decode(), name)


def image_fault(data: bytes) -> str:
    """Why `image_of` refuses these bytes, and the remedy."""
    size, limit = len(data), f"{MOST_IMAGE_BYTES / 10**6:g} MB"
    if not image_type(data):
        return "It is neither text nor a PNG, JPEG, GIF or WebP image. Convert it to one of those."
    if size > MOST_IMAGE_BYTES:
        return f"It is an image of {size / 10**6:.2f} MB, and the limit is {limit}. Scale it down, or save it as JPEG."
    return "It is an image that is cut short. Save it again."
