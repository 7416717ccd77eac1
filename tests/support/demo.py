"""The real app on a scratch project, with a scripted model: `python -m tests.support.demo`. It needs no key."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.harness import KEY, NLPILOT, model_flags
from tests.support.model_server import Call, ModelServer, Reply

TASK = "The cart total is wrong when a discount applies. Find out why, and fix it."
CART = '''"""A shopping cart."""

from dataclasses import dataclass


@dataclass
class Item:
    name: str
    cents: int
    count: int = 1


def subtotal(items: list[Item]) -> int:
    return sum(item.cents * item.count for item in items)


def total(items: list[Item], percent_off: int = 0) -> int:
    """What the customer pays, in cents."""
    discount = percent_off // 100 * subtotal(items)
    return subtotal(items) - discount
'''
TESTS = """import unittest

from cart import Item, total


class Total(unittest.TestCase):
    def test_without_discount(self):
        self.assertEqual(total([Item("tea", 450, 2)]), 900)

    def test_with_discount(self):
        self.assertEqual(total([Item("tea", 450, 2)], percent_off=10), 810)
"""
ANSWER = """## Fixed

`percent_off // 100` rounds down to **zero** below 100%, so no discount applied. It now multiplies first:

```python
total([Item("tea", 450, 2)], percent_off=10)  # 810, was 900
```

Both tests pass, and `/undo` takes the edit back.
"""
AFTERWARDS = """This model is **scripted**, so it has only that one story. Everything else is real:

| Try | To |
|---|---|
| `/undo`, `/diff` | Take the edit back, or review it |
| `/theme` | Change the colours |
| `!ls`, `@cart.py` | Run a command, attach a file |
| `?` | See every key |
"""


def make_project(folder):
    folder.mkdir(exist_ok=True)
    (folder / "cart.py").write_text(CART)
    (folder / "test_cart.py").write_text(TESTS)
    (folder / "README.md").write_text("# Shop\n\nA scratch project.\n")
    return folder


def script(rate=0):
    """Whatever is asked first, it mends the cart."""
    fix = {
        "path": "cart.py",
        "old_string": "percent_off // 100 * subtotal(items)",
        "new_string": "subtotal(items) * percent_off // 100",
    }
    replies = [
        Reply(
            thinking="The total comes from cart.py, so I should read that first.",
            calls=[Call("view", {"path": "cart.py"})],
        ),
        Reply("The division happens before the multiplication.", calls=[Call("edit", fix)]),
        Reply(calls=[Call("bash", {"command": "python3 -m unittest -q"})]),
        Reply(ANSWER),
    ]

    def next_reply(_):
        reply = replies.pop(0) if replies else Reply(AFTERWARDS)
        reply.rate, reply.chunk = rate, 6
        return reply

    return next_reply


def main():
    with tempfile.TemporaryDirectory(prefix="nlpilot-demo-") as scratch, ModelServer(script(rate=40)) as server:
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl+C is the app's
        project = make_project(Path(scratch, "shop"))
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("NLPILOT_")}
        own = {
            "HOME": scratch,
            "NLPILOT_HOME": str(Path(scratch, "nlpilot")),
            "NLPILOT_API_KEY": KEY,
            "NLPILOT_UPDATE_CHECK": "false",
        }
        own["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
        return subprocess.run(
            [*NLPILOT, *model_flags(server), *sys.argv[1:]], cwd=project, env=inherited | own
        ).returncode


if __name__ == "__main__":
    sys.exit(main())
