"""Upgrades what earlier releases stored to today's form. Nothing else knows of a format's versions.

Each upgrade takes plain JSON values or arrays and returns them, so it depends on none of today's classes.
"""
