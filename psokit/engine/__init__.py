"""A run: what to evaluate next, what has been found, and when to stop."""
