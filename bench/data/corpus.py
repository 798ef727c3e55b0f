"""A task's documents once read and checked, and its pools."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from bench.data.answers import GOLD, Answered, Answers
from bench.data.copies import FEW_COPIES, Leak, copies_among, leak_of
from bench.data.documents import PARTS, Document, Segment, Vote, fingerprint, spelled, unasked
from bench.data.gold_copies import gold_copiers
from bench.data.heads import Head
from bench.data.labellers import CROWD, MAX_LABELLERS, declared_on_label, owner_of, voters_of
from bench.data.rule_votes import with_rule_votes
from bench.data.scores import parse_scores
from bench.data.sources import SAMPLE_MARK, DataFolder
from bench.data.splits import FOLDS, TRAINS_ONLY, Split, assign_folds, hold_out, make_split, with_copies_grouped
from bench.data.tables.dialects import confirming
from bench.data.tables.document_rows import MAX_CHARACTERS, MAX_SEGMENTS
from bench.data.tables.frames import Table
from bench.data.tables.main_table import read_pool
from bench.data.task import Task
from bench.data.text import tidy
from bench.display.console import plural, warn
from bench.exceptions import InputError
from bench.storage import digest


def tidied(documents: Iterable[Document]) -> list[Document]:
    def neat(segment: Segment) -> Segment:
        text, title = tidy(segment.text), segment.title and tidy(segment.title)
        return segment if (text, title) == (segment.text, segment.title) else replace(segment, text=text, title=title)

    return [replace(document, segments=tuple(map(neat, document.segments))) for document in documents]


def write_sample(task: Task, folder: Path) -> None:
    try:
        task.write_sample(folder)
    except NotImplementedError:
        raise InputError(f"The task {task.name} has no sample: give it a `write_sample`.") from None
    (folder / SAMPLE_MARK).write_text("This data is synthetic. Scores on it are not findings.\n", encoding="utf-8")


def _faults(document: Document, task: Task) -> dict[str, bool]:
    schema, segments = task.schema, document.segments
    codes, gold = set(schema.segment_classes), [segment.codes for segment in segments if segment.codes]
    votes = [{vote} if isinstance(vote, str) else vote for segment in segments for vote in segment.votes.values()]
    voted = {position for position, segment in enumerate(segments) if segment.votes}
    owners = {owner_of(v, task.labellers) for v in voters_of([document])}
    one_of = [head.full_names for head in schema.segment_heads if head.exclusive]
    return {
        "an undeclared label": document.label not in (None, *schema.labels),
        "a vote for an undeclared label": not set(document.votes.values()) <= set(schema.labels),
        "a vote for an undeclared code": not all(map(codes.issuperset, votes)),
        "a vote on a segment of a role that is not coded": not voted.issubset(schema.coded_positions(document)),
        "a vote of a labeller that the task's `labellers` lack": CROWD in owners and not task.crowd,
        "an undeclared code": not all(map(codes.issuperset, gold)),
        "a segment with several classes of an exclusive head": any(len(g & {*h}) > 1 for h in one_of for g in gold),
        f"over {MAX_SEGMENTS:,} segments": not schema.has_passages and len(segments) > MAX_SEGMENTS,
        f"a text of over {MAX_CHARACTERS:,} characters": any(len(s.text) > MAX_CHARACTERS for s in segments),
    }


def _disputed_share(gold: Iterable[Vote], disputes: Iterable[Collection[Vote]]) -> float:
    """The share of a class's units on which coders tie, as a mean over the classes, so that a rare one counts."""

    def classes(answer: Vote) -> set[str]:
        return {answer} if isinstance(answer, str) else set(answer)

    agreed = Counter(name for answer in gold for name in classes(answer))
    named = ([*map(classes, answers)] for answers in disputes)
    tied = Counter(name for sets in named for name in set.union(*sets) - set.intersection(*sets))
    every = agreed + tied
    return sum(tied[name] / count for name, count in every.items()) / max(len(every), 1)


class Corpus:
    """The documents of a task, as read. `bench.load_corpus` makes one."""

    def __init__(
        self, task: Task, data: DataFolder, sample: bool, own_pools: Mapping[str, Table], needs_gold: bool = True
    ) -> None:
        self.task, self._own_pools, self._data = task, own_pools, data
        self._splits: dict[int, Split] = {}
        self.formulas = parse_scores(task.scores, task.schema.segment_heads)
        if sample:
            self._scratch = tempfile.TemporaryDirectory(prefix="bench-sample-")
            write_sample(task, Path(self._scratch.name))
            self._data = DataFolder(Path(self._scratch.name))
        self.sample = self._data.sample
        read = task.read(self._data)
        documents, self._as_answered = tidied(read), read.answers if isinstance(read, Answered) else Answers()
        self._as_read = hold_out(documents, task.validation_share) if task.validation_share else documents
        self.documents = tuple(self._as_read if self.sample else with_copies_grouped(self._as_read))
        self._pools: dict[str, tuple[Document, ...]] = {}
        self._check_documents()
        if needs_gold:
            self.require_gold()
        self.documents = tuple(with_rule_votes(self.documents, task.labellers, task.schema))
        self._check_votes()
        if empty := sum(not document.words for document in self.documents):
            warn(f"{task.name} has {plural(empty, 'document')} with no text, kept and predicted from no words.")
        self.size = size = len(documents), sum(len(document.segments) for document in documents)
        if not self.sample and task.size is not None and task.size != size:
            here, released = ("{:,} documents with {:,} segments".format(*counts) for counts in (size, task.size))
            differs = f"{task.name} has {here}, and its release {released}."
            if not task.restricted:
                raise InputError(
                    f"{differs} Delete its files from the data folder, and fetch them again. To use a part of them, "
                    "write a task file, or a plug-in with `size = None`."
                )
            warn(f"{differs} Its scores will not compare with the paper's. Is a file truncated?")

    @cached_property
    def fingerprint(self) -> str:
        """Of all but the votes on codes: a labeller can be added there, and the other methods' runs still stand."""
        declared = declared_on_label(self.task.labellers, self.task.schema)
        return digest(fingerprint(self._as_read), declared) if declared else fingerprint(self._as_read)

    @cached_property
    def code_votes(self) -> str | None:
        """A digest of the votes on codes, if there are any."""
        if not any(segment.votes for document in self.documents for segment in document.segments):
            return None
        votes = ([{name: spelled(vote) for name, vote in s.votes.items()} for s in d.segments] for d in self.documents)
        return digest(list(map(digest, votes)))

    def answers(self, documents: Sequence[Document]) -> Answers:
        """The gold and the votes of these documents, and the experts' own answers, which no document carries."""
        heads = self.task.schema.heads
        answers = Answers.of(documents, heads)
        for head in heads:
            for expert in self._as_answered.raters(head, "expert"):
                answers.column(head, expert).update(self._as_answered.column(head, expert))
        return answers

    def never_asked(self, head: Head, chosen: Sequence[str]) -> tuple[int, int]:
        """How many gold units that may be tested have no answer of the `chosen` labellers, and how many there are.

        Silence is an answer from keywords, from whatever only ever gives one label, and where `values` says so.
        """
        answers, labellers, said = self._as_answered, self.task.labellers, defaultdict[str, set[Vote]](set)
        for rater in answers.raters(head, "labeller"):
            said[owner_of(rater.name, labellers)].update(answers.column(head, rater).values())
        asked = [answers.asked[head.name, name] for name in chosen if len(said[name]) > head.exclusive]
        always_votes = head.unit == "document" and any(labellers[n].descriptions for n in chosen if n != CROWD)
        gold = Answers.of(self._tested, [head]).column(head, GOLD).keys()
        return len(set(gold).difference(*asked)) if asked and not always_votes else 0, len(gold)

    @cached_property
    def experts(self) -> Mapping[str, Sequence[Document]]:
        """Where the gold is several experts' majority: each one's column → the documents with its answers as gold."""
        heads = self.task.schema.heads
        experts = dict.fromkeys(rater for head in heads for rater in self._as_answered.raters(head, "expert"))
        return {rater.name: self.answers(self.documents).onto(self.documents, heads, rater) for rater in experts}

    @cached_property
    def folds(self) -> list[int] | None:
        """Each document's fold; None where the split is fixed."""
        if self.documents[0].split:
            return None
        fixed = [document.fold for document in self.documents if document.fold is not None]
        return fixed if len(fixed) == len(self.documents) else assign_folds(self.documents)

    @cached_property
    def sides(self) -> list[int]:
        """What is kept apart when a model is tested: the folds or, in a fixed split, the test and all the rest."""
        return self.folds or [0 if document.split == "test" else TRAINS_ONLY for document in self.documents]

    @property
    def _tested(self) -> list[Document]:
        return [document for document, side in zip(self.documents, self.sides, strict=True) if side != TRAINS_ONLY]

    @cached_property
    def leaks(self) -> list[Leak]:
        """One for each head of gold on which repeated passages could raise a score. A release's split is as it is."""
        if self.sample or (self.task.source and self.folds is None):
            return []
        scored = {document.group or document.id for document in self.documents if document.has_gold}
        placed = (d.split or (d.group or d.id) in scored for d in self.documents)  # the rest train in every fold
        sides = [side if is_placed else TRAINS_ONLY for side, is_placed in zip(self.sides, placed, strict=True)]
        return list(filter(None, (leak_of(head, self._as_read, sides) for head in self.task.schema.gold_heads)))

    @cached_property
    def places(self) -> Mapping[str, tuple[int, int]]:
        """Document id → its position and the index of its group, which stand for it in records."""
        groups: dict[str, int] = {}
        return {d.id: (i, groups.setdefault(d.group or d.id, len(groups))) for i, d in enumerate(self.documents)}

    @cached_property
    def roles(self) -> list[str]:
        return sorted({segment.role for document in self.documents for segment in document.segments if segment.role})

    @property
    def speakers(self) -> dict[str, str]:
        """Role → the words at which its token starts. Only a task with codes has such tokens."""
        return {role: self.task.speakers.get(role, role) for role in self.roles if self.task.schema.segment_heads}

    def split(self, seed: int) -> Split:
        if (fold := seed % FOLDS) not in self._splits:
            self.require_whole_test()
            self._splits[fold] = make_split(self.documents, self.folds, seed, self.task.schema, self.task.hides_codes)
        return self._splits[fold]

    @property
    def pools(self) -> dict[str, str]:
        """Pool name → `present`, `absent`, or `absent, and downloaded when needed`. None is read."""
        states = {}
        for name, source in self.task.pools.items():
            missing = "absent, and downloaded when needed" if source and source.downloads else "absent"
            states[name] = "present" if self.task.has_pool(name, self._data) else missing
        return states | dict.fromkeys(self._own_pools, "present")

    def is_own_pool(self, name: str) -> bool:
        """Whether the user supplies it, by flag or in a task file."""
        return name in self._own_pools or self.task.pools[name] is None

    def pool(self, name: str) -> tuple[Document, ...]:
        if name not in self._pools:
            table = self._own_pools.get(name)
            read = tidied(read_pool(table) if table else self.task.read_pool(name, self._data))
            kept = tuple(document for document in read if document.words)
            if not kept:
                raise InputError(f"The pool '{name}' has no text. Give one with --pool {name}=FILE.")
            if len(kept) < len(read):
                warn(f"The pool '{name}' has {plural(len(read) - len(kept), 'document')} with no text, left out.")
            self._pools[name] = kept
        return self._pools[name]

    def to_dataset(self) -> Any:
        """The segments as a `datasets.Dataset` with the columns of the own-data format. Nothing is written to disk."""
        from datasets import Dataset

        def as_cell(head: Head, segment: Segment) -> object:
            return None if unasked(answer := head.answer(segment)) else spelled(answer)

        return Dataset.from_list(
            [
                {
                    "document": document.id,
                    "text": f"{segment.title} {segment.text}".strip(),
                    "label": document.label,
                    "role": segment.role,
                    "codes": None,
                    **{head.name: as_cell(head, segment) for head in self.task.schema.segment_heads},
                    "split": document.split,
                    "group": document.group or document.id,
                }
                for document in self.documents
                for segment in document.segments
            ]
        )

    def _check_documents(self) -> None:
        """What every reader must guarantee. The table reader has already said the same with the row."""
        if not self.documents:
            raise InputError(f"{self.task.name}: the data has no rows. Export or download it again.")
        repeats, is_fixed = Counter(document.id for document in self.documents), bool(self.documents[0].split)
        for position, document in enumerate(self.documents, 1):
            faults = {
                "the id of another": repeats[document.id] > 1,
                **_faults(document, self.task),
                "a split where others have none, or the reverse": bool(document.split) != is_fixed,
            }
            if fault := next(filter(faults.get, faults), None):
                raise InputError(f"{self.task.name}: document {position} has {fault}. Fix the data.")

    def _check_votes(self) -> None:
        task, voting = self.task, voters_of(self.documents)
        if len(voting) > MAX_LABELLERS:
            raise InputError(f"{task.name}: there are {len(voting):,} labellers, and the limit is {MAX_LABELLERS:,}.")
        heard = {owner_of(voter, task.labellers) for voter in voting}
        silent = [name for name, labeller in task.labellers.items() if not (name in heard or labeller.descriptions)]
        if silent and not self.sample:
            warn(f"{task.name}: no document has a vote of {', '.join(silent)}.")
        is_users = voting and not self.sample and task.source is None
        self.gold_copiers = gold_copiers(task, self._as_read) if is_users else {}
        self._copied_gold = [
            f"{task.name}: {evidence}. If those are a copy of the gold, or the gold was made from them, remove them: "
            "methods that read them would score too high."
            for evidence in self.gold_copiers.values()
        ]
        for message in self._copied_gold:
            warn(message)

    def vote_warnings(self, labellers: Iterable[str]) -> list[str]:
        """What was said as the data was read, and the record of a run on these labellers' votes must keep."""
        return [*self._copied_gold, *filter(None, map(self._as_answered.outdated.get, labellers))]

    def _refuse_copies(self, is_gold: Sequence[bool]) -> None:
        """Copies share a fold, unless the user has put them in different groups. Short ones may be by two people.

        A fixed split is the user's choice, so it stops only where the gold shows that memory would pay.
        """
        if self.sample or self.task.source or "copied_documents" in self.task.confirmed:
            return
        gold = {position: document for position, document in enumerate(self.documents) if is_gold[position]}
        otherwise = f"If new data will repeat these texts too, as with greetings, {confirming('copied_documents')}."
        copies = copies_among(gold) if self.folds else ()
        apart = sorted((one, other) for one, other in copies if self.sides[one] != self.sides[other])
        if (count := len(dict(apart))) > FEW_COPIES * len(gold):
            first, last = (position + 1 for position in apart[0])
            raise InputError(
                f"{self.task.name}: {count:,} documents have a copy of all or most of their text in another fold "
                f"(first: documents {first} and {last}), so a model could score by memory. Remove the copies, or give "
                f"them one `group`. {otherwise}"
            )
        together = "give its documents one `group`" if self.folds else "put its documents in one split"
        for leak in self.leaks:
            raise InputError(
                f"{self.task.name}: {leak.message} If it is a copy, a signature or a cross-post, remove it, or "
                f"{together}. `bench data check --folds FILE` lists those that belong together. {otherwise}"
            )

    def require_whole_test(self) -> None:
        """Units that coders dispute or skip are the hard ones, so a score without more than a few is too high."""
        answers, name = self._as_answered, self.task.name
        if self.sample or self.task.source or "incomplete_gold" in self.task.confirmed:
            return
        tested = {document.id for document in self._tested}
        otherwise = f"To score only the rest, {confirming('incomplete_gold')}."
        count, share, scored = 0, 0.0, set[str]()
        for head, disputes in answers.disputes(self.task.schema.heads).items():
            gold = {place: answer for place, answer in answers.column(head, GOLD).items() if place[0] in tested}
            ties = [said for place, said in disputes.items() if place[0] in tested]
            count, share = count + len(ties), max(share, _disputed_share(gold.values(), ties))
            scored.update(document for document, _ in gold)
        if share > 2 * FEW_COPIES:  # a tie counts in both of its classes
            raise InputError(
                f"{name}: the coders differ on {plural(count, 'answer')} to be tested on. Those have no gold, and a "
                f"score without them is too high. `bench next --settle` writes a sheet that settles them. {otherwise}"
            )
        skipped = [place for document, place in answers.skipped.items() if document in tested]
        if len(skipped) > FEW_COPIES * (len(scored) + len(skipped)):
            raise InputError(
                f"{name}: a coder has skipped {plural(len(skipped), 'document')} to be tested on (first: {skipped[0]}"
                f"), so the coded ones may be easier than a random sample. Have each filled in whole. {otherwise}"
            )

    def require_gold(self) -> None:
        """Enough to validate and to test on."""
        name, schema = self.task.name, self.task.schema
        kind = "coded" if schema.segment_heads else "labelled"
        gold = list(map(schema.is_gold, self.documents))
        has_votes = bool(self.task.labellers or self.task.crowd)
        why = " Votes alone are not enough: scoring needs gold labels, and about 100 are a good start." * has_votes
        for head in (head for head in schema.gold_heads if head.exclusive):
            answers = [head.answer(unit) for unit in head.units(self.documents)]
            if None in answers and len(given := set(answers) - {None}) == 1 and sum(gold) >= FOLDS:
                raise InputError(
                    f"{name}: all gold under '{head.name}' is '{given.pop()}', so every model would score 1. An empty "
                    "cell has no gold: if it stands for another class, write that class there. If not, label more."
                )
        for head in schema.segment_heads if any(gold) else ():
            asked = [column.any() for column in head.targets(self.documents).asked.T]
            if not any(asked):
                raise InputError(f"{name}: no segment has gold on the head '{head.name}'. Code some, or remove it.")
            if never := [code for code, is_asked in zip(head.full_names, asked, strict=False) if not is_asked]:
                raise InputError(
                    f"{name}: no sheet has asked about the code '{never[0]}' yet, so it has no gold. Have a new sheet "
                    "coded. If the earlier ones were checked for it, add it to their tab Codebook or column `asked`."
                )
        self._refuse_copies(gold)
        if self.folds is not None:
            if len({fold for fold, is_gold in zip(self.folds, gold, strict=True) if is_gold} - {TRAINS_ONLY}) < FOLDS:
                fix = "Add more, or give a split column." if any(gold) else "Draw a first sheet with `bench next`."
                raise InputError(
                    f"{name}: {FOLDS} rotating folds need {kind} documents in at least {FOLDS} groups. {fix}{why}"
                )
            return
        present = {document.split for document in self.documents}
        scored = {document.split for document, is_gold in zip(self.documents, gold, strict=True) if is_gold}
        for part in PARTS:
            # A release may withhold its test labels.
            if part not in (present if part == "test" or (part == "train" and has_votes) else scored):
                raise InputError(
                    f"{name}: the {part} split is empty: no {kind} document is in it. Put some there, or remove the "
                    f"split column so that folds rotate.{why}"
                )
