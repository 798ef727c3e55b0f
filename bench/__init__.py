"""weaksup-bench: does cheap, indirect supervision help on scarce labels?

The names in `__init__.pyi` are the whole public interface. They load on first use, since torch takes seconds to import.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
