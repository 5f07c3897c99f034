"""Scratch checkouts: a tree's files with a one-commit `.git`, and no other history."""

import os
from pathlib import Path

from telos.merkle_dag.errors import Invalid
from telos.merkle_dag.tree import SUBMODULE

from .git import Git
from .objects import Objects

_PLAIN = [
    word
    for setting in ("core.autocrlf=false", "core.eol=lf", "core.sparseCheckout=false", "index.sparse=false",
                    "core.symlinks=true", "checkout.workers=0")
    for word in ("-c", setting)
]  # fmt: skip
_CONFIG = """\
[core]
\trepositoryformatversion = {version}
\tfilemode = true
[user]
\tname = telos
\temail = telos@localhost
"""
_FIXED_DATE = {"GIT_AUTHOR_DATE": "@946684800 +0000", "GIT_COMMITTER_DATE": "@946684800 +0000"}


def check_out(objects: Objects, tree: str, folder: Path) -> None:
    """Writes the tree to a new folder. Its `.git` is for the tests' use: git is never run on it from outside."""
    dot_git = folder / ".git"
    for name in ("objects/pack", "refs/heads", "refs/tags"):
        (dot_git / name).mkdir(parents=True)
    _write_files(objects.git, tree, folder, dot_git / "index")
    if ".gitmodules" in objects.folder(tree):
        _write_submodules(objects, tree, folder)
    variables = objects.git.reading_variables(dot_git / "objects") | _FIXED_DATE
    commit = objects.git.line("commit-tree", tree, "-m", "The tree under test", env=variables)
    pack = ("pack-objects", "--quiet", "--revs", "--window=0", "--compression=0", str(dot_git / "objects/pack/pack"))
    objects.git.run("-c", "pack.useBitmaps=false", *pack, stdin=commit.encode() + b"\n", env=variables)
    sha256 = len(commit) == 64
    (dot_git / "config").write_text(
        _CONFIG.format(version=int(sha256)) + ("[extensions]\n\tobjectformat = sha256\n" if sha256 else "")
    )
    (dot_git / "HEAD").write_text("ref: refs/heads/main\n")
    (dot_git / "refs/heads/main").write_text(commit + "\n")


def _write_files(git: Git, tree: str, folder: Path, index: Path) -> None:
    variables = {"GIT_WORK_TREE": str(folder), "GIT_INDEX_FILE": str(index)}
    git.run(*_PLAIN, "read-tree", "-u", "--reset", "--no-sparse-checkout", tree, env=variables)


def _write_submodules(objects: Objects, tree: str, folder: Path) -> None:
    """Fills each submodule whose commit the user has already fetched. The others stay empty, as in a plain clone."""
    for path, item in objects.listing(tree).items():
        source = objects.git.root / path
        if item.mode != SUBMODULE or not os.path.lexists(source / ".git") or source.resolve() != source:
            continue
        try:
            inner = Objects(Git.discover(source))
        except Invalid:
            continue
        try:
            if inner.info(item.object):
                index = folder / ".git" / "submodule-index"
                _write_files(inner.git, item.object, folder / path, index)
                index.unlink()
        finally:
            inner.close()
