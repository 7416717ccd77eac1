"""How able a model a prompt needs, and whether moving down to it is worth the cache that it loses."""

import re
from typing import Literal

from nlpilot_tui.core.messages import UserMessage
from nlpilot_tui.core.modes import Mode
from nlpilot_tui.core.provider import Prices

Route = Literal["cheap", "balanced", "reasoning"]
ROUTES: tuple[Route, ...] = ("cheap", "balanced", "reasoning")

SHORT, LONG = 240, 1500  # characters
# A turn as it is reckoned beforehand: its requests, and the tokens that each adds.
STEPS: dict[Route, int] = {"cheap": 3, "balanced": 8, "reasoning": 8}
READ_A_STEP, WRITTEN_A_STEP = 1500, 400

_HARD = re.compile(
    r"\b(debug\w*|review\w*|audit\w*|secur\w+|vulnerab\w+|design\w*|architect\w*|why|root cause|race|deadlock\w*"
    r"|concurren\w+|flaky|bugs?|crash\w*|wrong|broken|fail\w*|traceback|investigat\w+|diagnos\w+|optimi[sz]\w+|perform\w+"
    r"|leak\w*|migrat\w+|trade-?offs?|algorithms?|prove|plan|think|carefully|best|should)\b"
)
_CHANGE = re.compile(
    r"\b(add|change|edit|fix|write|create|make|implement|refactor|rename|move|remove|delete|update|replace|convert"
    r"|install|upgrade|bump|format|commit|run|build|generate|set|append|insert|extract)\b"
)
_LOOKUP = re.compile(
    r"\W*(please |can you |could you )?"
    r"(list|show|find|where|which|what|who|when|how many|explain|describe|summari[sz]e|count|print|read|search|grep)\b"
)


def classify(message: UserMessage, mode: Mode) -> Route | None:
    """None where the words do not tell, as with “go on” or another language."""
    text = message.text[:LONG].lower()
    if mode == "plan" or len(message.text) > LONG or _HARD.search(text):
        return "reasoning"
    if _CHANGE.search(text):
        return "balanced"
    if _LOOKUP.match(text):
        return "cheap" if len(text) <= SHORT and not message.attachments and not message.images else "balanced"
    return None


def switch_pays(cached: Prices, cheaper: Prices, context: int, route: Route) -> bool:
    """Whether a turn costs less on a cheaper model that must first read the whole context afresh."""
    steps = STEPS[route]

    def turn(prices: Prices) -> float:
        return steps * (context * prices.cache_read + READ_A_STEP * prices.cache_write + WRITTEN_A_STEP * prices.output)

    # The stronger model has to catch up on this turn when it takes over again.
    lost = context * (cheaper.cache_write - cheaper.cache_read) + steps * READ_A_STEP * cached.cache_write / 2
    return turn(cheaper) + lost < turn(cached)
