"""nlpilot: a terminal agent for coding and shell work, on any model."""

__version__ = "0.1.0"
