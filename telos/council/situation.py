"""What kind of project this is. Reading it changes nothing."""

import shlex
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath

from telos.merkle_dag.plan import Plan
from telos.verifier.project import Project

from .reading import shown_files

_LANGUAGES = {
    ".py": "Python", ".js": "JavaScript", ".mjs": "JavaScript", ".jsx": "JavaScript", ".ts": "TypeScript",
    ".tsx": "TypeScript", ".go": "Go", ".rs": "Rust", ".java": "Java", ".kt": "Kotlin", ".rb": "Ruby", ".c": "C",
    ".cc": "C++", ".cpp": "C++", ".cs": "C#", ".php": "PHP", ".swift": "Swift", ".sh": "shell",
}  # fmt: skip
_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".cursorrules", ".github/copilot-instructions.md")


def headline(project: Project, tree: str, plans: Iterable[Plan] = ()) -> str:
    paths = project.objects.listing(tree)
    languages = Counter(filter(None, (_LANGUAGES.get(PurePosixPath(path).suffix) for path in paths)))
    if not languages:
        kind = "a new project, with no code yet"
    else:
        kind = f"an existing {' and '.join(name for name, _ in languages.most_common(2))} project of {len(paths)} files"
    commands = []
    for suite in project.suites(tree, plans):
        command = f"`{shlex.join(suite.command)}`"
        if suite.cwd:
            command += f" in {suite.cwd}"
        commands.append(command)
    if not commands:
        return f"{kind}; it has no tests yet"
    return f"{kind}; its tests run with {' and '.join(commands)}"


def conventions(project: Project) -> str:
    """The base's own instructions for agents, if it has any."""
    tree = project.harness.trusted
    chars = min([12_000, *(seat.prompt_chars // 12 for seat in project.policy.seats.values())])
    own = [f"{path}:1" for path in _INSTRUCTIONS if project.objects.find(tree, path)]
    if not own:
        return ""
    heading = "The project's conventions, to follow where they do not conflict with the above:"
    return "\n".join([heading, *shown_files(project.objects, tree, own, chars)])


def existing_targets(project: Project, tree: str, plan: Plan) -> list[str]:
    return [path for path in plan.paths if project.objects.locate(tree, path)]
