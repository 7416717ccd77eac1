"""The terrain: a short profile of the project, for the prompt."""
