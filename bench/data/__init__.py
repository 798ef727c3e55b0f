"""Documents, and how they are read, cut, split and downloaded."""
