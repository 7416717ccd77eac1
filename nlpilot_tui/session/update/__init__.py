"""Upgrade nlpilot from wherever it was installed."""
