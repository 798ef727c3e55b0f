"""What each label and code of the built-in tasks means, in our own words: the annotators had longer manuals."""

ANNOMI = {
    "high": "The therapist keeps to motivational interviewing: listens, and draws out the client's own reasons.",
    "low": "The therapist lectures, argues or directs, and leaves the client little room.",
    "question": "The therapist asks something. It goes with open or closed.",
    "open": "A question that invites the client to answer at length.",
    "closed": "A question that a word or a number would answer.",
    "reflection": "The therapist says back what the client has said or meant. It goes with simple or complex.",
    "simple": "A reflection that repeats or rewords, and adds nothing.",
    "complex": "A reflection that adds a feeling or a meaning which the client did not state.",
    "input": "The therapist contributes something. It goes with information, advice, negotiation or options.",
    "information": "Input that gives facts or feedback.",
    "advice": "Input that says what the client should do.",
    "negotiation": "Input that works out a goal or a plan with the client.",
    "options": "Input that lays out several courses to choose from.",
}
ANNOMI_ACTS = {
    "therapist.question": "The therapist mainly asks something.",
    "therapist.reflection": "The therapist mainly says back what the client has said or meant.",
    "therapist.input": "The therapist mainly gives information, advice or options, or works out a plan.",
    "therapist.other": "The therapist does none of these, as in a greeting or a sign of listening.",
    "client.change": "The client speaks for changing the behaviour: a wish, a reason, an ability or a step.",
    "client.neutral": "The client speaks neither for nor against changing the behaviour.",
    "client.sustain": "The client speaks for keeping the behaviour, or against changing it.",
}
CSSRS_POSTS = {
    "lower": "The user has not acted on any suicidal thought.",
    "higher": "The user has harmed themselves, prepared for suicide or attempted it.",
    "indicator": "The post shows at least a risk factor, such as a loss or an illness. Every code below implies it.",
    "ideation": "The writer thinks about suicide, or has gone further.",
    "behavior": "The writer has harmed themselves or prepared for suicide, or has gone further.",
    "attempt": "The writer has acted with the aim of dying.",
}
CSSRS_LLM = {
    "0": "No sign that the writer thinks of dying.",
    "1": "The writer wishes to be dead, with no thought of causing it.",
    "2": "The writer thinks of suicide, with no method in mind.",
    "3": "The writer has a method in mind, and does not mean to act.",
    "4": "The writer has some intent to act, and no worked-out plan.",
    "5": "The writer has a plan, and means to carry it out.",
    "6": "The writer has attempted suicide, or taken steps to prepare for it.",
}
DELI = {
    "probing": "The speaker prompts the others to discuss, usually by a question, and adds nothing new.",
    "deliberation": "The speaker adds to the discussion of the puzzle, and does not prompt the others.",
    "solution": "It names, or asks for, the cards to choose.",
    "reasoning": "It gives, or asks for, a reason.",
    "moderation": "It is about how the group should go on, and not about the puzzle.",
    "agree": "It accepts what another has proposed.",
    "disagree": "It rejects what another has proposed.",
}
EPITOME = {
    "absent": "The reply shows no feeling for the person who sought help.",
    "weak": "The reply hints at warmth or concern, and names no feeling.",
    "strong": "The reply says what its writer feels for that person.",
    "reaction": "The sentence shows warmth, compassion or concern for the person who sought help.",
}
P4G = {
    "donated": "The person who was asked gave money in the end.",
    "declined": "That person gave nothing.",
    "provide-donation-amount": "Says how much they will give.",
    "agree-donation": "Says that they will give.",
    "ask-donation-procedure": "Asks how giving works.",
    "negative-reaction-to-donation": "Speaks against giving, or doubts the charity, short of refusing.",
    "ask-persuader-donation-intention": "Asks whether the other person will give.",
    "disagree-donation": "Says that they will not give.",
    "confirm-donation": "Confirms a gift that was agreed before.",
    "disagree-donation-more": "Declines to give more than they have offered.",
}
SAD = {
    "Work": "Stress from a job, colleagues or the search for work.",
    "Other": "Stress that fits no other label.",
    "Health, Fatigue, or Physical Pain": "Stress from illness, pain, tiredness or poor sleep.",
    "School": "Stress from classes, exams or homework.",
    "Family Issues": "Stress from parents, children or other relatives.",
    "Emotional Turmoil": "Stress from the writer's own feelings, such as worry, sadness or loneliness.",
    "Financial Problem": "Stress from bills, debt or a lack of money.",
    "Social Relationships": "Stress from friends, a partner or other people outside work and family.",
    "Everyday Decision Making": "Stress from small daily choices and chores.",
}
SAFEUT = {
    "lower": "The counsellor judged the client's risk of suicide to be low.",
    "higher": "The counsellor judged it to be raised.",
    "D1": "The client has thought of suicide at some time in the past.",
    "D2": "The client has suicidal thoughts at present.",
    "D2a": "The client is at risk of acting on them very soon.",
    "D2b": "Those thoughts are passive: a wish to be dead, with no aim to act.",
    "D3": "An attempt is under way.",
    "D6": "The client has a method in mind.",
    "D6b": "The client has the means at hand.",
    "D9": "The client has attempted suicide before.",
}
SEMEVAL = {
    "Cause-Effect": "One of the two marked things brings about the other.",
    "Component-Whole": "One is a working part of the other.",
    "Content-Container": "One is kept inside the other.",
    "Entity-Destination": "One moves towards or into the other.",
    "Entity-Origin": "One comes from, or is made out of, the other.",
    "Instrument-Agency": "One uses the other as a tool.",
    "Member-Collection": "One belongs to the other, which is a group.",
    "Message-Topic": "One is a text or a speech about the other.",
    "Product-Producer": "One makes the other.",
}
SMS = {"ham": "An ordinary message between people.", "spam": "An unwanted advertisement, prize or scam."}
TREC = {
    "DESC": "The question asks for a definition, a reason or a way of doing something.",
    "ENTY": "It asks for a thing, such as an animal, a food or a title.",
    "HUM": "It asks for a person or an organisation.",
    "ABBR": "It asks for an abbreviation, or what one stands for.",
    "LOC": "It asks for a place.",
    "NUM": "It asks for a number or a date.",
}
YOUTUBE = {"HAM": "A comment about the video.", "SPAM": "A comment that promotes a channel, a link or a product."}
