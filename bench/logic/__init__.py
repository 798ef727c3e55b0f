"""The rule language, and all that derives from a rule."""
