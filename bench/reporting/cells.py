"""Numbers and names as a report writes them."""

from collections.abc import Sequence

from bench.display.blocks import Strong

SIGNED = "+z.3f"
BOLD = (
    "The best score is in bold; references, controls, views that change almost nothing, and models that read test "
    "votes do not compete."
)
STAR = "* marks a significant difference from the baseline (p < 0.05 after Holm's correction)."


def signed(value: float) -> str:
    return f"{value:{SIGNED}}"


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def with_sd(value: float, sd: float | None) -> str:
    return f"{value:.3f}" if sd is None else f"{value:.3f} ± {sd:.3f}"


def span(low: float | None, high: float | None, style: str = ".3f") -> str:
    """An interval's ends in a format such as `SIGNED` or ".1%". Where there is no interval, it is empty."""
    return "" if low is None or high is None else f"{low:{style}} to {high:{style}}"


def marked(cell: str, significant: bool, best: bool = False) -> str:
    cell += "*" * significant
    return Strong(cell) if best else cell


def probability(p_value: float | None) -> str:
    return "" if p_value is None else "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def count(value: float) -> str:
    return f"{value:,.1f}".removesuffix(".0")


def listed(names: Sequence[str], last: str = "and") -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} {last} {names[-1]}"


def unread_notice(share: float, of: str) -> str:
    percent = f"{share:.1%}" if share >= 0.001 else "under 0.1%"
    return (
        f"The model leaves {percent} of the tokens of {of} unread. One that is trained with "
        "--set long_segments=windows --set max_passages=0 reads them all."
    )
