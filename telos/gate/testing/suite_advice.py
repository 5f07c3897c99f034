"""What to tell a person whose tests telos could not run."""

import json

from telos.merkle_dag.plan import Suite

_EXAMPLE = Suite("command", ("make", "test"))


def lines_to_try(suite: Suite = _EXAMPLE) -> str:
    """A remedy that ends with the suite as a policy would hold it."""
    fields = {"runner": suite.runner, "command": suite.command, "setup": suite.setup, "cwd": suite.cwd}
    rows = [f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in fields.items() if value]
    if suite.env:
        rows.append(f"env = {{ {', '.join(f'{json.dumps(k)} = {json.dumps(v)}' for k, v in suite.env.items())} }}")
    advice = "try `telos check --suite 'COMMAND' --setup 'LINE'`, or edit these lines and put them in telos.toml:"
    return "\n".join([advice, "[[suites]]", *rows])
