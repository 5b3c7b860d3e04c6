"""The base of all options, and those that name files and code."""
