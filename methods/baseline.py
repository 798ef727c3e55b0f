"""The plain supervised model of both papers."""

from bench import Method


class Baseline(Method):
    """Trains on the gold documents alone."""

    name = "baseline"
    kind = "baseline"
    citation = "Yang et al. 2021, section 2; Medina Grespan et al. 2023, section 5.1"
