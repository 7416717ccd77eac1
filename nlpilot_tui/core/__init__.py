"""The vocabulary that every layer shares: messages, events, errors and protocols."""
