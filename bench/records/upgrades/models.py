"""Saved models of formats 1 to 3."""
