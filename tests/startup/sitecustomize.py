"""Python runs this in every process that a test starts, because conftest.py puts this folder on PYTHONPATH.

A full garbage collection walks all of torch and transformers. Such collections took a third of a short command's time.
"""

import atexit
import gc

gc.set_threshold(500_000)
atexit.register(gc.freeze)
