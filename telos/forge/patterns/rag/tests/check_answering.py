from support import SPEC, Library, holds, word


def is_right(asked, reply):
    cited = any(c["source"] == asked["source"] and holds(c["quote"], asked["answer"]) for c in reply["citations"])
    return cited and holds(reply["answer"] or "", asked["answer"])


def test_it_answers_the_users_questions(tmp_path):
    library = Library(tmp_path)
    library.ingest()
    wrong = [pair for pair in library.ask("answer.py", SPEC["questions"]) if not is_right(*pair)]
    share = (len(SPEC["questions"]) - len(wrong)) / len(SPEC["questions"])
    assert share >= SPEC["min_answered"], f"it answers {share:.2f}; these are wrong: {wrong}"


def test_it_answers_from_new_documents(tmp_path):
    library = Library(tmp_path)
    facts = library.invent()
    library.ingest()
    for asked, reply in library.ask("answer.py", facts):
        assert is_right(asked, reply), reply


def test_each_citation_is_found_in_its_source(tmp_path):
    library = Library(tmp_path)
    facts = library.invent()
    texts = library.ingest()
    replies = [reply for _, reply in library.ask("answer.py", facts + SPEC["questions"]) if reply["answer"]]
    assert replies
    for reply in replies:
        assert 1 <= len(reply["citations"]) <= 3
        for citation in reply["citations"]:
            assert citation["quote"] in texts[citation["source"]]
            assert 0 < len(citation["quote"].split()) <= SPEC["passage_words"]


def test_it_declines_when_the_answer_is_not_there(tmp_path):
    library = Library(tmp_path)
    near_misses = [f"What is the {word()} of {fact['thing']}?" for fact in library.invent()]
    library.ingest()
    for asked, reply in library.ask("answer.py", [*SPEC["unanswerable"], *near_misses, f"Who is {word()}?"]):
        assert (reply["answer"], reply["citations"]) == (None, []), asked
