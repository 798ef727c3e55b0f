"""What each label and code of the built-in tasks means, in our own words: the annotators had longer manuals.

The method `codebook` learns from these sentences, so none may be reworded to raise a score.
"""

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
    "Cause-Effect": "One thing causes another, which is its effect or result.",
    "Component-Whole": "One thing is a working part of a larger whole, such as a machine, a building or a body.",
    "Content-Container": "One thing is stored or found inside a container, such as a box, a bag or a bottle.",
    "Entity-Destination": "One thing is moved, sent or put into another, which is its destination.",
    "Entity-Origin": "One thing comes from, or is made out of, another, which is its origin.",
    "Instrument-Agency": "A person uses a tool or an instrument to do something.",
    "Member-Collection": "One thing is a member of a group or a collection, such as a team, a herd or a fleet.",
    "Message-Topic": "A message, such as a book, a report or a speech, is about a topic.",
    "Product-Producer": "A maker, such as an author, a worker or a factory, produces a product.",
}
SMS = {"ham": "An ordinary message between people.", "spam": "An unwanted advertisement, prize or scam."}
TREC = {
    "DESC": "The question asks what something means, why or how: a definition, a reason or a way of doing it.",
    "ENTY": "The question asks for a thing, such as an animal, a food, a colour, a product or a title.",
    "HUM": "The question asks who: a person, a group of people or an organisation.",
    "ABBR": "The question asks for an abbreviation or an acronym, or what one stands for.",
    "LOC": "The question asks where: a place, such as a city, a country, a river or a mountain.",
    "NUM": "The question asks how many, how much or when: a number, an amount or a date.",
}
YOUTUBE = {"HAM": "A comment about the video.", "SPAM": "A comment that promotes a channel, a link or a product."}
