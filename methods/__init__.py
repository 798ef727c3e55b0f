"""The built-in methods. Every class with a `name` in this folder is registered."""
