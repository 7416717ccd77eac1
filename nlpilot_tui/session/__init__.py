"""The facade that every way in uses."""
