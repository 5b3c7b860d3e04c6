"""Searchers: whatever proposes points and learns from their results."""
