"""Drafts a task file from a user's table."""
