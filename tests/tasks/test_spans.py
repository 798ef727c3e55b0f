from bench.tasks.spans import marked


def test_a_sentence_is_marked_where_a_span_covers_half_of_it_or_it_holds_half_of_a_span():
    sentences = ["That is a long and rather dull opening.", "So sorry!", "We care, truly, about all of it.", "..."]
    assert marked(sentences, ["opening. so SORRY we care truly about all", ""]) == ([False, True, True, False], 0)
    assert marked(sentences, ["dull", "not there"]) == ([True, False, False, False], 1)
