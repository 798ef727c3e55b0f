"""A program that searches texts for patterns, and ends itself when one takes too long.

A search by `re` cannot be stopped from within, and `regex`, which has a timeout, matches some patterns otherwise.
It reads [patterns, texts, seconds] as JSON, and prints a line for each pattern: 0 or 1 for each text.
"""

import faulthandler
import json
import re
import sys
import time

_SECONDS_PER_CHARACTER = 1e-4
"""Thousands of times what an ordinary pattern needs."""


def main() -> None:
    patterns, texts, seconds = json.load(sys.stdin)
    allowed = 2 * seconds + _SECONDS_PER_CHARACTER * sum(map(len, texts))
    for pattern in map(re.compile, patterns):
        found, deadline, renewal = [], time.monotonic() + allowed, 0.0
        for text in texts:
            if (now := time.monotonic()) > deadline:
                sys.exit(1)
            if now > renewal:
                faulthandler.dump_traceback_later(seconds, exit=True)
                renewal = now + seconds / 10
            found.append("1" if pattern.search(text) else "0")
        print("".join(found), flush=True)


if __name__ == "__main__":
    main()
