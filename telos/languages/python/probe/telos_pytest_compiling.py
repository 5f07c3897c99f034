"""Has pytest compile the tests so that their comparisons are watched. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import ast
import os
import re
import sys
from importlib.machinery import SourceFileLoader
from typing import Any

from _pytest.assertion import rewrite
from telos_origin import JOB, note_importer, origin
from telos_sources import question, watch_checks, watch_step, watched


def watch_compiling() -> None:
    vars(rewrite)["_rewrite_test"] = _load
    _watch_comparisons()


def _watch_comparisons() -> None:
    """Routes the comparisons in assertions through `telos_equality`, leaving pytest's messages as they are."""
    rewriter: Any = rewrite.AssertionRewriter
    visit_assert = rewriter.visit_Assert
    visit_compare = rewriter.visit_Compare
    visit_other = rewriter.generic_visit

    def assertion(self: Any, node: ast.Assert) -> Any:
        self.asked = [node.test]
        self.watched = set()
        for part in self.asked:
            if isinstance(part, ast.UnaryOp):
                self.asked.append(part.operand)
            elif isinstance(part, ast.BoolOp):
                self.asked.extend(part.values)
        return visit_assert(self, node)

    def compare(self: Any, node: ast.Compare) -> Any:
        start = len(self.statements)
        result = visit_compare(self, node)
        for statement in self.statements[start:]:
            if isinstance(statement, ast.Assign) and id(statement) not in self.watched:
                self.watched.add(id(statement))
                statement.value = watch_step(statement.value, node in self.asked)
        return result

    def other(self: Any, node: ast.AST) -> Any:
        is_loop = isinstance(node, (ast.GeneratorExp, ast.ListComp))
        if is_loop:
            loop: Any = node
            if isinstance(loop.elt, ast.Compare):
                loop.elt = watched(loop.elt, False)
            else:
                loop.elt = question(loop.elt)
        return visit_other(self, node)

    rewriter.visit_Assert = assertion
    rewriter.visit_Compare = compare
    rewriter.generic_visit = other


def _load(path: Any, config: Any) -> Any:
    """Stands in for pytest's own compilation of a test file. A held-out one is empty on disk."""
    name = str(path)
    note_importer(name, sys._getframe(2))
    if name in JOB["hidden"]:
        source = JOB["hidden"][name].encode()
    else:
        with open(name, "rb") as file:
            source = file.read()
    if origin(name) == "library" and not re.search(rb"\bassert\b", source):
        # A sandbox cannot keep what pytest compiles of a plug-in. With nothing to rewrite, Python's bytecode will do.
        return os.stat(name), SourceFileLoader(name, name).get_code(name)
    module = ast.parse(source, name)
    if origin(name) == "test":
        watch_checks(module, False)
    rewrite.rewrite_asserts(module, source, name, config)
    return os.stat(name), compile(module, name, "exec", dont_inherit=True)
