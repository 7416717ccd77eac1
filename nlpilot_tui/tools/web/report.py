"""Turn a fetched page into text for the model."""

import asyncio
import contextlib
import re
from collections.abc import Iterator
from urllib.parse import urljoin

from bs4 import BeautifulSoup
from bs4.dammit import EncodingDetector
from markdownify import MarkdownConverter

from nlpilot_tui.core.text import printable
from nlpilot_tui.policy.redaction import MARK
from nlpilot_tui.tools.web.fetching import Page
from nlpilot_tui.workspace.files import is_binary

CLUTTER = ("script", "style", "noscript", "template", "svg", "iframe", "nav", "footer", "button", "select", "title")
MOST_NUMBERED = 2000  # the converter counts from the top of a list for each item
NO_TEXT = "[No readable text. The page may need JavaScript; `raw` gives its HTML.]"
BINARY = re.compile(r"(?:image(?!/svg)|audio|video|font)/|application/(?:pdf|zip|gzip|x-tar|wasm)")
SENSITIVE = r"cookie|authorization|authentication|token|secret|passw|credential|session|signature|key|jwt|csrf"
SENSITIVE_HEADER = re.compile(SENSITIVE, re.IGNORECASE)
IN_URL = re.compile(
    rf"(?<=://)[^/@\s]+(?=@)|([?&#](?:[\w.-]{{0,40}}(?:{SENSITIVE})[\w.-]{{0,40}}|code|sig)=)[^&#\s]+", re.IGNORECASE
)


async def describe(page: Page, *, raw: bool, details: bool, redact: bool) -> str:
    last = page.hops[-1]
    if details:
        head = list(_details(page, redact))
    else:
        head = [f"HTTP {last.status} {last.url}"] if last.status != 200 or len(page.hops) > 1 or not page.body else []
        head += (
            [f"Not followed: {last.headers['location']}"]
            if 300 <= last.status < 400 and "location" in last.headers
            else []
        )
    summary = "\n".join(head)
    if redact:
        summary = IN_URL.sub(lambda found: (found[1] or "") + MARK, summary)
    content = await asyncio.to_thread(_content, page, raw)
    return printable("\n\n".join(filter(None, (summary, content, page.cut and f"[Cut {page.cut}.]"))))


def _details(page: Page, redact: bool) -> Iterator[str]:
    last = page.hops[-1]
    for hop in page.hops:
        yield f"HTTP {hop.status} {hop.url} ({hop.address})"
    steps = {**last.milliseconds, "total": round(page.seconds * 1000)}
    yield "Timing: " + ", ".join(f"{step} {time} ms" for step, time in steps.items())
    yield from (f"TLS {name}: {value}" for name, value in last.tls.items())
    for name, value in last.headers.multi_items():
        if redact and name == "set-cookie":
            # Its name and attributes are what a check of the site's settings looks at.
            value = re.sub(r"^([^=;]*=)?[^;]*", lambda found: (found[1] or "") + MARK, value)
        elif redact and SENSITIVE_HEADER.search(name):
            value = MARK
        yield f"{name}: {value[:2000]}"


def _content(page: Page, raw: bool) -> str:
    last = page.hops[-1]
    kind = last.headers.get("content-type", "").partition(";")[0].strip().lower()
    charset = page.charset or EncodingDetector.find_declared_encoding(page.body, is_html=True) or "utf-8"
    if page.body and (BINARY.match(kind) or (is_binary(page.body) and not charset.startswith("utf-16"))):
        return f"The content is binary ({kind or 'of no stated type'}), so it is not shown."
    try:
        text = page.body.decode(charset, "replace")
    except (LookupError, ValueError):
        text = page.body.decode(errors="replace")
    is_html = "html" in kind or (not kind and text.lstrip().startswith("<"))
    return _readable(text, str(last.url)) if is_html and text and not raw else text.removeprefix("\ufeff")


def _readable(html: str, url: str) -> str:
    # A page may be cut inside a tag, which the parser would give as text, and slowly.
    unfinished = re.compile(r"<[a-zA-Z/!?]").search(html, html.rfind(">") + 1)
    soup = BeautifulSoup(html[: unfinished.start()] if unfinished else html, "html.parser")
    title = soup.title.get_text().strip() if soup.title else ""
    for clutter in soup.find_all(CLUTTER):
        clutter.extract()
    for link in soup.find_all("a", href=True):
        target = str(link.attrs.pop("href"))
        link.attrs.pop("title", None)
        if not target.startswith(("#", "javascript:", "data:")):
            with contextlib.suppress(ValueError):
                link["href"] = urljoin(url, target)
    for numbered in soup.find_all("ol"):
        if len(numbered.contents) > MOST_NUMBERED:
            numbered.name = "ul"
    main = next((each for each in soup.find_all("main", limit=3) if each.get_text().strip()), soup)
    converter = MarkdownConverter(heading_style="ATX", strip=["img"], escape_underscores=False, escape_asterisks=False)
    try:
        text = converter.convert_soup(main)
    except RecursionError:  # tags nested thousands deep
        text = main.get_text("\n")
    return re.sub(r"\n{3,}", "\n\n", f"{title}\n\n{text.strip() or NO_TEXT}").strip()
