from support import SPEC, Library, holds


def test_recall_on_the_users_questions(tmp_path):
    library = Library(tmp_path)
    library.ingest()
    known, missed = {(p["source"], p["text"]) for p in library.passages()}, []
    for asked, found in library.ask("search.py", SPEC["questions"]):
        assert len(found) <= SPEC["top_k"] and {(p["source"], p["text"]) for p in found} <= known
        if not any(p["source"] == asked["source"] and holds(p["text"], asked["answer"]) for p in found):
            missed.append(asked["question"])
    recall = (len(SPEC["questions"]) - len(missed)) / len(SPEC["questions"])
    assert recall >= SPEC["min_recall"], f"recall is {recall:.2f}; it misses {missed}"


def test_a_new_fact_ranks_first(tmp_path):
    library = Library(tmp_path)
    facts = library.invent()
    library.ingest()
    for asked, found in library.ask("search.py", facts):
        assert 0 < len(found) <= SPEC["top_k"] and found[0]["source"] == asked["source"]


def test_a_question_is_not_query_syntax(tmp_path):
    library = Library(tmp_path)
    fact = library.invent()[0]
    library.ingest()
    odd, empty = library.ask("search.py", [f"\"{fact['thing']}* AND (' -- :", "?"])
    assert odd[1][0]["source"] == fact["source"] and empty[1] == []
