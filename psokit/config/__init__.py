"""From what a user writes to a checked plan, by way of the plugins."""
