"""`python -m nlpilot_tui` is the `nlpilot` command."""

from nlpilot_tui.cli.main import main

main()
