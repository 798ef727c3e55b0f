"""How far the leaderboard's runs have come, and how long the rest will take."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

from bench.studies import Row, Study

_TRUST = 5
"""The number of runs that a broader estimate counts for, beside the runs of a narrower kind."""


def _duration(seconds: float) -> str:
    hours, minutes = divmod(max(1, round(seconds / 60)), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


class Progress:
    """A run is expected to take as long as those of its study, task and row have, also before a restart."""

    def __init__(self, runs: Mapping[Path, tuple[Study, Row]], workers: int) -> None:
        self._runs, self._workers = runs, max(workers, 1)
        self._left = Counter(runs.values())
        self._seconds: defaultdict[object, list[float]] = defaultdict(list)
        self._failed = 0

    def _expected(self, study: Study, row: Row) -> float:
        seconds = study.seconds
        for kind in (study.name, (study.name, row.task), row):
            seconds = (sum(self._seconds[kind]) + _TRUST * seconds) / (len(self._seconds[kind]) + _TRUST)
        return seconds

    def after(self, ended: Mapping[Path, float | None]) -> str:
        """Takes each run's seconds, or None if it failed. Returns a line, unless a single run has ended no row."""
        for path, seconds in ended.items():
            study, row = self._runs[path]
            self._left[study, row] -= 1
            self._failed += seconds is None
            for kind in (study.name, (study.name, row.task), row) if seconds is not None else ():
                self._seconds[kind].append(seconds or 0)
        if len(ended) == 1 and self._left[self._runs[next(iter(ended))]]:
            return ""
        left: defaultdict[str, float] = defaultdict(float)
        for (study, row), runs in (+self._left).items():
            left[study.name] += runs * self._expected(study, row) / self._workers
        line = f"{len(self._left) - len(+self._left):,} of {len(self._left):,} rows have ended"
        line += f", and {self._failed:,} of their runs failed." if self._failed else "."
        if not left:
            return line
        name, seconds = next(iter(left.items()))
        whole = _duration(sum(left.values()))
        return f"{line} Time left: about {_duration(seconds)} for the study {name}, and {whole} in all."
