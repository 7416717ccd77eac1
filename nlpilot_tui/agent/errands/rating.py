"""What the model says of an errand's command, and how that is put to the user."""

from typing import Annotated, Literal

from msgspec import Meta

from nlpilot_tui.core.modes import Tier
from nlpilot_tui.core.text import one_line
from nlpilot_tui.tools.bash import Bash

LOW_CONFIDENCE = 0.75


class RatedCommand(Bash, frozen=True):
    task: Annotated[int, Meta(description="the plan's task that it completes, from 1; else 0")] = 0
    explanation: Annotated[str, Meta(description="one plain sentence")] = ""
    risk: Literal["low", "medium", "high"] | None = None
    reversible: bool | None = None
    confidence: Annotated[float | None, Meta(description="0 to 1")] = None


def rating_text(args: RatedCommand, judged: Tier) -> str:
    """The risk is never shown lower than the policy's."""
    risk = "high" if judged >= Tier.DANGEROUS else args.risk or "unrated"
    reversible = {True: "yes", False: "no", None: "unknown"}[args.reversible]
    rating = f"Risk: {risk}. Reversible: {reversible}. Confidence: {_percentage(args.confidence)}."
    return f"{one_line(args.explanation, 400)}\n{rating}".strip()


def _percentage(confidence: float | None) -> str:
    if confidence is None:
        return "unknown"
    share = min(1, max(0, confidence / 100 if confidence > 1 else confidence))
    return f"{share:.0%} (low: check the command)" if share < LOW_CONFIDENCE else f"{share:.0%}"
