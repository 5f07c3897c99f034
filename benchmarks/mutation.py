"""Breaks the trust core one rule at a time, and lists what no pure test notices: `python benchmarks/mutation.py`.

Each mutant changes one function's code in a forked process, so no file is touched. It meets only the tests that it can
affect, the likeliest first. Constants outside functions and the wording of messages are not mutated.
"""

import argparse
import ast
import copy
import gc
import json
import os
import resource
import signal
import sys
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import CodeType, FunctionType
from zlib import crc32

import hypothesis
import pytest

ROOT = Path(__file__).resolve().parents[1]
SOURCES = sorted(path for package in ("gate", "merkle_dag") for path in (ROOT / "telos" / package).rglob("[a-z]*.py"))
# These tests drive the core through tests/simulator.py, with no disk and no process.
TESTS = [str(ROOT / "tests/gate"), str(ROOT / "tests/merkle_dag")]
OPERATORS = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}
OPERATORS |= {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.BitOr: ast.BitAnd, ast.BitAnd: ast.BitOr}
CALLS = {"any": "all", "all": "any", "min": "max", "max": "min", "sorted": "list", "reversed": "list"}
MEMORY_BYTES = 2 << 30


@dataclass
class Mutant:
    """Only a test in which `node` had one of the truth values in `differs` can tell it from `new`."""

    node: ast.expr
    new: ast.expr
    differs: tuple[bool, ...] = (True, False)
    label: str = ""


def is_wording(node):
    if isinstance(node, ast.IfExp):
        return is_wording(node.body) or is_wording(node.orelse)
    texts = node.values if isinstance(node, ast.JoinedStr) else [node]
    return any(isinstance(text, ast.Constant) and " " in str(text.value) for text in texts)


def is_droppable(node):
    if isinstance(node, ast.Assign):
        return not isinstance(node.targets[0], ast.Name | ast.Tuple)
    if isinstance(node, ast.Expr | ast.Return):
        return node.value is None or (isinstance(node, ast.Expr) and not isinstance(node.value, ast.Constant))
    return isinstance(node, ast.Raise | ast.AugAssign | ast.Continue | ast.Break)


class Guard(ast.NodeTransformer):
    """Puts statements under `if True`, so that to drop one is to force a condition."""

    def visit(self, node):
        if is_droppable(node):
            guard = ast.If(ast.copy_location(ast.Constant(True), node), [node], [])
            guard.test.label = ast.unparse(node)
            return ast.copy_location(guard, node)
        return self.generic_visit(node)


class Swap(ast.NodeTransformer):
    def __init__(self, swaps):
        self.swaps = swaps

    def visit(self, node):
        self.generic_visit(node)
        return ast.copy_location(self.swaps[node], node) if node in self.swaps else node


def forced(node, *values):
    return [Mutant(node, ast.Constant(value), (not value,)) for value in values]


def mutants_of(node):
    if is_wording(node):
        return
    yield from value_mutants(node)
    yield from condition_mutants(node)
    for child in mutable_children(node):
        yield from mutants_of(child)


def value_mutants(node):
    match node:
        case ast.Constant() if hasattr(node, "label"):
            yield Mutant(node, ast.Constant(False), label=f"drop {node.label}")
        case ast.Constant(value=bool()):
            yield Mutant(node, ast.Constant(not node.value))
        case ast.Constant(value=int()) if node.value < 10:
            yield Mutant(node, ast.Constant(node.value + 1))
        case ast.BinOp() if type(node.op) in OPERATORS:
            yield Mutant(node, ast.BinOp(node.left, OPERATORS[type(node.op)](), node.right))
        case ast.Call(func=ast.Name(id=name)) if name in CALLS:
            keywords = node.keywords
            if CALLS[name] == "list":
                keywords = []
            yield Mutant(node, ast.Call(ast.Name(CALLS[name], ast.Load()), node.args, keywords))
        case ast.Starred(ctx=ast.Load()):
            yield Mutant(node.value, ast.Tuple([], ast.Load()), (True,))


def condition_mutants(node):
    match node:
        case ast.If() | ast.IfExp() | ast.While() if not isinstance(node.test, ast.Constant):
            yield from forced(node.test, True, False)
        case ast.comprehension():
            yield from (mutant for test in node.ifs for mutant in forced(test, True, False))
        case ast.BoolOp():
            for value in node.values:
                if not isinstance(value, ast.Constant | ast.JoinedStr | ast.Tuple):
                    yield from forced(value, isinstance(node.op, ast.And))
        case ast.UnaryOp(op=ast.Not()):
            yield from forced(node, True, False)
        case ast.Compare():
            yield from forced(node, True, False)
            for index, operator in enumerate(node.ops):
                if type(operator) in OPERATORS:
                    operators = [*node.ops[:index], OPERATORS[type(operator)](), *node.ops[index + 1 :]]
                    yield Mutant(node, ast.Compare(node.left, operators, node.comparators))


def mutable_children(node):
    """The nodes directly under `node`, except signatures, annotations and patterns."""
    for name, value in ast.iter_fields(node):
        is_signature = isinstance(node, ast.FunctionDef | ast.Lambda) and name != "body"
        if is_signature or name in ("annotation", "pattern"):
            continue
        if not isinstance(value, list):
            value = [value]
        yield from (child for child in value if isinstance(child, ast.AST))


def codes_in(code):
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield inner
            yield from codes_in(inner)


class Function:
    """A function or a method of the core, with its mutants by a name that lasts until its own text changes."""

    def __init__(self, path, top, node, live):
        self.path, self.top, self.node, self.live = path, top, node, live
        prefix, counts = f"{path.stem}.{node.name} {crc32(ast.unparse(node).encode()):08x}", Counter()
        self.mutants = {}
        for mutant in {(m.node, ast.dump(m.new)): m for m in mutants_of(node)}.values():
            mutant.label = mutant.label or f"{ast.unparse(mutant.node)} -> {ast.unparse(mutant.new)}"
            counts[mutant.label] += 1
            self.mutants[f"{prefix} {mutant.label} #{counts[mutant.label]}"] = mutant

    def install(self, top):
        module = compile(ast.fix_missing_locations(ast.Module([top], [])), self.path, "exec")
        old = self.live.__code__
        (self.live.__code__,) = (code for code in codes_in(module) if place(code) == place(old))

    def probe(self, record):
        """Makes the function report the truth of each mutant's node, whenever it is worked out."""
        copies = {}
        top = copy.deepcopy(self.top, copies)
        self.live.__globals__["_probe"] = record
        node_ids = {copies[id(mutant.node)]: id(mutant.node) for mutant in self.mutants.values()}
        name = ast.Name("_probe", ast.Load())
        self.install(
            Swap({n: ast.Call(name, [ast.Constant(node_id), n], []) for n, node_id in node_ids.items()}).visit(top)
        )


def place(code):
    return code.co_filename, code.co_name, code.co_firstlineno


def functions(paths):
    for path in paths:
        import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
    live = {place(found.__code__): found for found in gc.get_objects() if type(found) is FunctionType}
    for path in paths:
        for top in Guard().visit(ast.parse(path.read_text())).body:
            for node in top.body if isinstance(top, ast.ClassDef) else [top]:
                if isinstance(node, ast.FunctionDef):
                    line = min(part.lineno for part in (node, *node.decorator_list))
                    yield Function(path, top, node, live[str(path), node.name, line])


class Campaign:
    """A pytest plugin that takes the place of the test loop."""

    def __init__(self, paths, killed):
        self.paths, self.killed = paths, killed
        self.reached, self.seconds, self.lines = defaultdict(set), {}, []
        self.is_mutant = self.is_whole = False

    def pytest_sessionstart(self):
        hypothesis.settings.register_profile("unshrunk", hypothesis.settings(), phases=["explicit", "generate"])
        hypothesis.settings.load_profile("unshrunk")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call):
        if call.excinfo and self.is_mutant:
            os._exit(1)

    def pytest_runtestloop(self, session):
        self.functions = list(functions(self.paths))
        self.caches = [found for found in gc.get_objects() if type(found).__name__ == "_lru_cache_wrapper"]
        self.caches = [cache for cache in self.caches if cache.__module__.startswith("telos")]
        self.trace(session.items)
        if not session.testsfailed:
            gc.freeze()
            for function in self.functions:
                self.attack(function, session.items)
            self.is_whole = True
        return True

    def run(self, item):
        for cache in self.caches:
            cache.cache_clear()
        item.ihook.pytest_runtest_protocol(item=item, nextitem=None)

    def trace(self, items):
        def record(node_id, value):
            seen.add((node_id, bool(value)))
            return value

        originals = [function.live.__code__ for function in self.functions]
        for function in self.functions:
            function.probe(record)
        for number, item in enumerate(items):
            seen, start = set(), time.process_time()
            self.run(item)
            self.seconds[number] = time.process_time() - start
            for key in seen:
                self.reached[key].add(number)
        for function, code in zip(self.functions, originals, strict=True):
            function.live.__code__ = code

    def attack(self, function, items):
        kills = Counter()
        for name, mutant in function.mutants.items():
            if name in self.killed:
                continue
            tests = set().union(*(self.reached[id(mutant.node), value] for value in mutant.differs))
            # The tests of the module itself, and those that caught its neighbours, are the likeliest.
            odds = {n: 1 + 20 * kills[n] + 5 * (function.path.stem in items[n].nodeid) for n in tests}
            killer = self.killer(function, mutant, items, sorted(tests, key=lambda n: self.seconds[n] / odds[n]))
            if killer is None:
                self.lines.append(f"{function.path.relative_to(ROOT)}:{mutant.node.lineno}: {mutant.label[:200]}")
                print(self.lines[-1], file=sys.stderr, flush=True)
            else:
                kills[killer] += 1
                self.killed[name] = items[killer].nodeid

    def killer(self, function, mutant, items, tests):
        """The first of the tests that fails on the mutant, or runs out of time."""
        if not tests:
            return None
        reader, writer = os.pipe()
        if not (child := os.fork()):
            try:
                self.is_mutant = True
                os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
                resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
                function.install(Swap({mutant.node: mutant.new}).visit(function.top))
                for number in tests:
                    os.write(writer, b"%d " % number)
                    signal.setitimer(signal.ITIMER_PROF, 0.5 + 5 * self.seconds[number])
                    self.run(items[number])
                os._exit(0)
            finally:
                os._exit(1)
        os.close(writer)
        with open(reader) as pipe:
            started = pipe.read().split()
        if not started:
            raise RuntimeError(f"{function.path}: the mutant could not be made: {mutant.label}")
        return int(started[-1]) if os.waitpid(child, 0)[1] else None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*", metavar="MODULE", help="such as done or chain (default: all)")
    parser.add_argument("--state", type=Path, metavar="FILE", help="keep the killed mutants here, and skip them later")
    options = parser.parse_args()
    if unknown := set(options.modules) - {path.stem for path in SOURCES}:
        parser.error(f"the core has no module {', '.join(sorted(unknown))}")
    sys.path.insert(0, str(ROOT))
    state = json.loads(options.state.read_text()) if options.state and options.state.exists() else {}
    campaign = Campaign([path for path in SOURCES if not options.modules or path.stem in options.modules], state)
    try:
        pytest.main(
            [*TESTS, "-q", "-s", "--disable-warnings", "-p", "no:cacheprovider", "-p", "no:logging"], [campaign]
        )
    finally:
        if options.state:
            options.state.write_text(json.dumps(state, indent=0))
    if not campaign.is_whole:
        sys.exit("There is no score: the run was stopped, or a test fails with no mutant.")
    total = sum(len(function.mutants) for function in campaign.functions)
    caught = total - len(campaign.lines)
    print(f"{caught:,} of {total:,} mutants were killed ({caught / total:.1%})")
