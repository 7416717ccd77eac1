"""What the user has set up: settings, keys, models, instructions, agents and skills."""
