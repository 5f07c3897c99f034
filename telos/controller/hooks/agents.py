"""Where each agent keeps its stop hook, and in what form."""

from dataclasses import dataclass

_SECONDS = 3600


@dataclass(frozen=True)
class HookedAgent:
    settings: str
    event: str
    # In the unit that the agent counts in.
    timeout: int = _SECONDS
    # Its list holds the hooks themselves, and not groups of them.
    is_flat: bool = False
    # What the user must still do.
    advice: str = ""


AGENTS = {
    "claude": HookedAgent(".claude/settings.json", "Stop"),
    "codex": HookedAgent(".codex/hooks.json", "Stop", advice="Codex skips the hook until you trust it in `/hooks`"),
    "gemini": HookedAgent(".gemini/settings.json", "AfterAgent", _SECONDS * 1000),
    "cursor": HookedAgent(".cursor/hooks.json", "stop", is_flat=True),
}
