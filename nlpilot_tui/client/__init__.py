"""Drive any ACP agent from Python."""
