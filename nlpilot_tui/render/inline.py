"""Inline Markdown as spans. A link shows its address as text, so that none can hide where it leads."""

import functools
import re
from typing import TYPE_CHECKING

from nlpilot_tui.render.rows import Span

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MARKUP = re.compile(r"[*_`\[<\\&~]")
_PYTHON_NAME = re.compile(r"[./]__[a-z]+__|__[a-z]+__(?:\.\w|[(/])")  # as in __init__.py, which is not meant as bold
_ROLES = {"strong": "bold", "em": "italic", "s": "strike", "a": "accent underline"}


@functools.lru_cache(512)
def inline_spans(text: str, role: str = "") -> tuple[Span, ...]:
    if not _MARKUP.search(text):
        return ((text, role),)
    parser = _parser()
    tokens = parser.inline.parse(text, parser, {}, [])
    roles, spans = [role], list[Span]()
    link: tuple[Token, int] | None = None
    names = _PYTHON_NAME.search(text)
    for token in tokens:
        if names and token.tag == "strong" and token.markup == "__":
            spans.append(("__", roles[-1]))
        elif token.nesting > 0:
            roles.append(f"{roles[-1]} {_ROLES[token.tag]}")
            link = (token, len(spans)) if token.tag == "a" else link
        elif token.nesting < 0:
            roles.pop()
            if token.tag == "a" and link:
                spans += _address(str(link[0].attrs["href"]), "".join(text for text, _ in spans[link[1] :]))
        elif token.type == "code_inline":
            spans.append((token.content, f"{roles[-1]} string"))
        elif token.type == "image":
            spans += [(f"[image: {token.content}]", roles[-1]), *_address(str(token.attrs["src"]), "")]
        else:
            spans.append(("\n" if token.tag == "br" else token.content, roles[-1]))
    return tuple(spans)


def _address(address: str, label: str) -> list[Span]:
    return [] if address in ("", label, f"mailto:{label}") else [(f" ({address})", "muted")]


@functools.cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    class AsTyped(MarkdownIt):
        def normalizeLink(self, url: str) -> str:
            return url

        def normalizeLinkText(self, link: str) -> str:
            return link

    return AsTyped("commonmark", {"html": False}).enable("strikethrough")
