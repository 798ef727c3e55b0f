from bench.tasks.spans import coded_sentences


def test_a_sentence_is_marked_where_a_span_covers_half_of_it_or_it_holds_half_of_a_span():
    text = "That is a long and rather dull opening. So sorry! We care, truly, about all of it."
    spans = {"warm": ["opening. so SORRY we care truly about all", ""], "cold": ["dull", "not there"]}
    assert [sentence.codes for sentence in coded_sentences(text, spans)] == [{"cold"}, {"warm"}, {"warm"}]
