"""Everyone's answers on a head's units, as numbers: for measures of agreement."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from bench.data.answers import GOLD, Answers, Rater
from bench.data.heads import Head, Place
from bench.data.labellers import CROWD, Labeller, owner_of
from bench.grouping import grouped

Ratings = NDArray[np.int64]
"""[units, questions], as `Answers.numbers` gives them."""
MOST_NAMED = 10


def ratings(
    head: Head, answers: Answers, places: Sequence[Place], labellers: Mapping[str, Labeller]
) -> Iterator[tuple[Rater, Ratings]]:
    """A rule on a code answers that code, everywhere. A large crowd is one rater, by its plain vote."""
    for rater in (GOLD, *answers.raters(head, "expert")):
        yield rater, answers.numbers(head, [rater], places)
    voters = grouped(sorted(answers.raters(head, "labeller")), lambda voter: owner_of(voter.name, labellers))
    for owner in filter(voters.__contains__, dict.fromkeys([*labellers, CROWD])):
        members = voters[owner]
        if code := owner in labellers and not head.exclusive and labellers[owner].code:
            numbers, matched = np.full((len(places), len(head.classes)), -1), answers.column(head, members[0])
            numbers[:, head.full_names.index(code)] = [place in matched for place in places]
            yield members[0], numbers
        elif len(members) > MOST_NAMED:
            yield Rater("labeller", owner), answers.numbers(head, members, places)
        else:
            yield from ((member, answers.numbers(head, [member], places)) for member in members)
