"""Slash commands. Every `@command` function in this folder is registered."""
