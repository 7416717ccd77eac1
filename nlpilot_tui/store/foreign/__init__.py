"""Readers for the saved sessions of other agents. Their files are never written."""
