"""Runs, their records, and studies made of many runs."""
