"""Built-in tools that every request offers. A module's `@tool` functions are found by name."""
