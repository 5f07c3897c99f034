"""The forge's engine, on a small pattern of a user's own."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from project import writes

from telos.forge.catalogue import built_in, load
from telos.forge.rendering import render
from telos.forge.specs import read_spec

PATTERN = Path(__file__).with_name("own_pattern")
GREETER = 'import sys\nprint("Hello, " + sys.argv[1])\n'
DESIGN = "## greeter\nIt prints a greeting for the name given.\n- `greet.py`\n"


def forge(project, spec='name = "greeter"', *options, pattern=PATTERN):
    (project.folder / "spec.toml").write_text(spec)
    return project.telos("forge", pattern, "--spec", project.folder / "spec.toml", *options)


def test_the_starter_builds_a_product_that_works_and_verifies(project):
    (project.folder / "guests.txt").write_bytes("\ufeffAna\r\nRui\r\n".encode())
    result = forge(project, 'name = "door"\ngreeting = "Olá \\"you\\""\nguests = "guests.txt"').ready()
    assert [(p["team"], p["worker"], p["certified"]) for p in result["market"]] == [
        ("greeter", "starter", True),
        ("design", "starter", True),
    ]
    assert "starter was the worker" in result["notes"][-1]
    clone = project.clone(result["branch"])
    clone.telos("verify").ready()
    assert (
        subprocess.check_output([sys.executable, clone.root / "door/greet.py", "Eve"], text=True) == 'Olá "you", Eve\n'
    )


@pytest.mark.parametrize(
    "design",
    [
        "# Nothing\n",
        DESIGN + "## cache\nIt keeps the greetings that were made before.\n",
        DESIGN + "- `cache.py`\n",
        DESIGN.replace("- `greet.py`\n", ""),
    ],
    ids=["missing component", "invented component", "invented file", "missing file"],
)
def test_a_design_that_is_not_true_blocks(project, design):
    project.set_policy(build={"attempts": 1})
    result = forge(
        project, 'name = "greeter"', "--worker", writes({"greeter/greet.py": GREETER, "greeter/DESIGN.md": design})
    )
    assert result.blocked("TEST_FAILED")["findings"][0]["task"] == "design"
    assert not any(packet["certified"] for packet in result["market"])


def lax_pattern(project):
    """A pattern whose own checks take any design, so that only the market gate can object."""
    own = shutil.copytree(PATTERN, project.folder / "lax")
    (own / "tests/check_exists.py").write_text(
        "import os\n\n\ndef test_it():\n    assert os.path.exists(os.path.dirname(__file__) + '/../DESIGN.md')\n"
    )
    (own / "workstream.toml.j2").write_text(
        'id = "design"\nrequirements = "Write it"\nwrites = ["DESIGN.md"]\ntests = ["tests/check_exists.py"]\n'
    )
    layout = own / "workstreams.toml.j2"
    layout.write_text(layout.read_text().replace('"pytest", ', '"pytest", "-k", "not design", ', 1))
    return own


@pytest.mark.parametrize("design", [DESIGN, "# Nothing\n"], ids=["true", "untrue"])
def test_a_resumed_forge_meets_the_market_gate(project, design):
    project.set_policy(build={"attempts": 1})
    run = forge(project, 'name = "greeter"', "--worker", "false", pattern=lax_pattern(project)).blocked()["run"]
    worker = writes({"greeter/greet.py": GREETER, "greeter/DESIGN.md": design})
    result = project.telos("build", "--run", run, "--worker", worker)
    assert [packet["certified"] for packet in result["market"]] == [design == DESIGN] * 2
    if design == DESIGN:
        project.git("switch", "-q", result.ready()["branch"])
        project.commit({"greeter/DESIGN.md": DESIGN.replace("greet.py", "other.py")})
        project.telos("certify").blocked("DESIGN_MISMATCH")
    else:
        assert result.blocked("DESIGN_MISMATCH")["branch"] is None


def test_seats_do_the_work_and_the_breakout_feeds_the_next_attempt(project):
    project.seats(["ada", "agy"])
    work = [
        {
            "edits": [
                {"path": "greeter/greet.py", "content": GREETER + note},
                {"path": "greeter/DESIGN.md", "content": DESIGN},
            ]
        }
        for note in ("", "", "# why\n")
    ]
    objection = {
        "decision": "revise",
        "rationale": "say why",
        "concerns": [{"scope": "greeter", "claim": "no reason given"}],
    }
    project.script("ada", work=work, breakout=[objection, {"decision": "approve", "rationale": "", "concerns": []}])
    packet = forge(project).ready()["market"][0]
    assert (packet["worker"], packet["attempts"], "breakout by ada" in packet["judged_by"]) == ("ada", 2, True)
    assert "say why" in project.calls("ada", "work")[2]["prompt"]


def test_a_setup_in_a_users_own_pattern_needs_an_owner(project):
    own = shutil.copytree(PATTERN, project.folder / "own")
    layout = own / "workstreams.toml.j2"
    layout.write_text(layout.read_text().replace("[suite]", '[suite]\nsetup = "true"'))
    assert forge(project, pattern=own).blocked("APPROVAL_REQUIRED")["decision"] == "human-review-required"


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ("", "'name'"),
        ('name = "A b"', "name"),
        ('name = "a"\ngreting = ""', "'greeting'"),
        ('name = "a"\ngreeting = "a"', "greeting"),
        ('name = "a"\nguests = "none"', "guests"),
    ],
)
def test_a_bad_spec_names_its_field(built, spec, field):
    result = forge(built, spec)
    assert (result.status, result.codes) == (2, {"SPEC_INVALID"}) and field in result["findings"][0]["message"]


@pytest.mark.parametrize("name", built_in())
def test_each_patterns_example_stands_alone_and_renders(project, name):
    assert name in project.telos("forge")["patterns"]
    (project.folder / "spec.toml").write_text(project.plain("forge", name, "--example").stdout)
    made = render(load(name), read_spec(load(name), project.folder / "spec.toml"), "product", [])
    assert all(starter.files or starter.finish for starter in made.starters.values())
    assert {test for task in made.tasks for test in task.tests} <= made.frozen.keys()
