"""The loop, the tool executor and the model's context."""
