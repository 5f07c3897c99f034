import json

from products import PatternTests, pytest_generate_tests, run  # noqa: F401

OTHER = """
name = "boatyard"
folder = "manuals"
passage_words = 25
top_k = 1
unanswerable = ["How many days of holiday do staff get?"]
questions = [
  { question = "When is the impeller changed?", source = "engine/cooling.rst", answer = "200 hours" },
  { question = "At what wind do we reef the mainsail?", source = "sails.txt", answer = "18 knots" },
]
"""
FILES = {
    "manuals/engine/cooling.rst": "Cooling\n=======\n\n"
    + "Sea water runs past the block. " * 9
    + "Change the impeller\nevery 200 hours.\n",
    "manuals/sails.txt": "Reef the mainsail when the wind passes 18 knots. Dry the jib before folding it.\n",
    "manuals/logo.svg": "<svg/>",
}
STUBS = {
    "ingest.py": 'import sys\nprint(\'{"source": "leave.md", "text": "Staff get 27 days of holiday a year."}\')\n',
    "search.py": 'print("[]")\n',
    "answer.py": 'print(\'{"answer": "27 days", "citations": []}\')\n',
}
BREAKS = {
    "test_passages_are_short_exact_and_cover_every_document": (
        "ingest.py",
        "len(words) - size // 3",
        "len(words) - size",
    ),
    "test_ingesting_again_forgets_what_is_gone": (
        "ingest.py",
        'database.execute("DROP TABLE IF EXISTS passages")\n        database.execute(TABLE)',
        'database.execute(TABLE.replace("TABLE", "TABLE IF NOT EXISTS"))',
    ),
    "test_recall_on_the_users_questions": (
        "ingest.py",
        "for piece in passages(text)",
        "for piece in list(passages(text))[:1]",
    ),
    "test_a_new_fact_ranks_first": ("search.py", "ORDER BY rank", "ORDER BY rowid"),
    "test_a_question_is_not_query_syntax": ("search.py", '" OR ".join(terms(question))', "question"),
    "test_it_answers_the_users_questions": ("answer.py", "found <= len(wanted) / 2", "found <= len(wanted)"),
    "test_it_answers_from_new_documents": (
        "answer.py",
        "    wanted = terms(question)",
        '    wanted = [] if "What" in question else terms(question)',
    ),
    "test_each_citation_is_found_in_its_source": ("answer.py", '"quote": quote}', '"quote": quote + " Always."}'),
    "test_it_declines_when_the_answer_is_not_there": ("answer.py", "found <= len(wanted) / 2", "not found"),
}
BAD_SPECS = {
    "top_k": ("top_k = 2", "top_k = 0"),
    "folder": ("top_k = 2", 'folder = "spec.toml"'),
    "questions[0].source": ('source = "leave.md"', 'source = "pay.md"'),
    "questions[1].answer": ('answer = "team lead"', 'answer = "the board"'),
}


class TestRag(PatternTests):
    name, other, other_files, stubs, breaks, bad_specs = "rag", OTHER, FILES, STUBS, BREAKS, BAD_SPECS

    def test_two_specs_give_two_working_products(self, products):
        found = []
        for product in products:
            assert run(product, "ingest.py", products[1] / "tests/data/folder", "index.db").returncode == 0
            reply = json.loads(run(product, "answer.py", "index.db", given="Should I dry the jib?").stdout)
            assert reply["citations"] == [{"source": "sails.txt", "quote": "Dry the jib before folding it."}]
            found.append(len(json.loads(run(product, "search.py", "index.db", given="wind and water").stdout)))
        assert found == [2, 1]
