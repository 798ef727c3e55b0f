"""The built-in tasks and papers. Every class with a `name` in this folder is registered."""
