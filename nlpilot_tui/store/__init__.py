"""What is saved: session logs, and the index over them."""
