"""Judge a shell command by its text."""
