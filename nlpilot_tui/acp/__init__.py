"""The Agent Client Protocol server."""
