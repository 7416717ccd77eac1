"""Ways to shrink what the model reads. `features/context.py` decides when each is used."""
