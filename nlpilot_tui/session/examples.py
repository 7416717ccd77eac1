"""`nlpilot init` and `/init`."""

from pathlib import Path

from nlpilot_tui.config.examples import write_examples
from nlpilot_tui.policy.trust import nothing_untrusted, trust


def initialise(root: Path) -> str:
    """Write the examples, and return a report. The hooks are trusted only if nothing else would be with them."""
    settled = nothing_untrusted(root)
    report = write_examples(root)
    if settled:
        trust(root)
    advice = "; after you change them, nlpilot asks for trust" if settled else ", once you have run `nlpilot trust`"
    return f"{report}\nHooks run from the next start{advice}."
