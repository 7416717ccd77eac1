"""What several tools share. Discovery does not look in here."""
