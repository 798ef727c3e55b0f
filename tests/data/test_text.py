import random

import pytest

from bench import MASK, Document, Segment, Settings
from bench.data.pools import without_held_out
from bench.data.text import anonymise, prepare, tidy


def passages(text, title="", **settings):
    return [s.text for s in prepare(Document("d", (Segment(text, title=title),)), Settings(**settings), True).segments]


@pytest.mark.parametrize("seed", range(20))
def test_passages_lose_no_word_and_keep_to_their_size(seed):
    draw = random.Random(seed)
    words = ["we", "walked", "Dr.", "3.5", "home", "naïve", "ok", "(so)"]
    sentences = [
        f"Then {' '.join(draw.choices(words, k=draw.randint(1, 30)))} now{draw.choice('.?!')}" for _ in range(15)
    ]
    text = " ".join(sentences) + draw.choice(["", " and no full stop"])
    segments = prepare(Document("d", (Segment(text),)), Settings(passage_words=20), True).segments
    assert " ".join(segment.text for segment in segments).split() == text.split()
    assert all(len(s.text.split()) <= 20 or len(s.sentences) == 1 for s in segments)


def test_a_title_is_a_passage_and_a_short_body_survives():
    assert passages("One. Two.", title="Hello") == ["Hello", "One. Two."]


def test_a_document_with_no_text_keeps_one_segment():
    assert passages("") == [""]


@pytest.mark.parametrize(
    ("cleaning", "expected"),
    [("none", "I can't; see _URL_ Today!"), ("code", "i cant see _URL_ today!"), ("paper", "_URL_ today")],
)
def test_cleaning_follows_the_paper_or_its_code(cleaning, expected):
    assert passages("I can't; see https://example.org/x Today!", cleaning=cleaning) == [expected]


def test_links_addresses_and_handles_are_replaced():
    found = anonymise("ask u/kim, @sam or a.b@example.org at www.example.org/a; you/they")
    assert found == "ask _PERSON_, _PERSON_ or _PERSON_ at _URL_ you/they"


def test_a_user_cannot_type_the_mask():
    assert tidy(f"a{MASK}b\r\n c") == "ab c"


def test_a_pool_loses_held_out_people_and_texts():
    held = [Document("kim", (Segment("It's a secret."),))]
    pool = [Document("kim", (Segment("other"),)), Document("", (Segment("its a SECRET"), Segment("fine")))]
    assert without_held_out(pool, held) == [Document("", (Segment("fine"),))]
