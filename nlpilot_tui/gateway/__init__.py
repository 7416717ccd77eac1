"""The team gateway's server."""
