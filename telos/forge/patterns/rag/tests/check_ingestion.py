from collections import Counter

from support import SPEC, Library, word


def test_passages_are_short_exact_and_cover_every_document(tmp_path):
    library = Library(tmp_path)
    long = " ".join(word() for _ in range(SPEC["passage_words"] * 3 + 7))
    library.add(f"{word()}/it's long.TXT", f"\ufeff# Café\r\n\r\n{long}\r\n{word()}")
    library.add("picture.png", word())
    texts = library.ingest()
    seen = {source: Counter() for source in texts}
    for passage in library.passages():
        assert passage["text"] in texts[passage["source"]]
        assert 0 < len(passage["text"].split()) <= SPEC["passage_words"]
        seen[passage["source"]].update(passage["text"].split())
    for source, text in texts.items():
        assert not Counter(text.split()) - seen[source], f"words of {source} are lost"


def test_ingesting_again_forgets_what_is_gone(tmp_path):
    library, name = Library(tmp_path), f"{word()}.md"
    library.add(name, word())
    library.ingest()
    before = library.passages()
    (library.folder / name).unlink()
    library.ingest()
    assert before != library.passages() == [passage for passage in before if passage["source"] != name]
