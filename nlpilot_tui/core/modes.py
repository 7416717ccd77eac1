"""How much may run unasked, and how risky an action is."""

from enum import IntEnum
from typing import Literal

Mode = Literal["ask", "plan", "agent", "sandbox", "autopilot"]

MODES: dict[Mode, str] = {
    "ask": "Reads and explains; runs and changes nothing",
    "plan": "Explores, then proposes a plan and waits",
    "agent": "Asks before every change",
    "sandbox": "Edits freely; commands run in the OS sandbox",
    "autopilot": "Runs everything that is not blocked or denied",
}


class Tier(IntEnum):
    READ_ONLY = 0
    CHANGING = 1
    DANGEROUS = 2
    BLOCKED = 3
