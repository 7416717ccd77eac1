"""What `nlpilot do` adds to a command: the model's rating of it, and a commit's message."""
