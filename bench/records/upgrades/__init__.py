"""Upgrades what earlier releases stored to today's form. Nothing else knows of a format's versions."""
