"""The code hosts on whose pull requests telos reads reviews and keeps a comment."""

import os

from telos.gate.codes import Code
from telos.gate.errors import Invalid

from .github import GitHub
from .gitlab import GitLab
from .protocol import Host


def host_of_this_job() -> Host:
    """Reads the CI's own variables, and asks the host nothing yet."""
    if os.environ.get("GITHUB_EVENT_PATH"):
        return GitHub()
    if os.environ.get("CI_MERGE_REQUEST_IID"):
        return GitLab()
    problem = "neither GITHUB_EVENT_PATH nor CI_MERGE_REQUEST_IID is set, so there is no pull request"
    raise Invalid(
        Code.USAGE, "--pull-request", [problem], "run it in the job that `telos init --ci HOST --keyless` writes"
    )
