# This job binds only where the pipeline's definition is not read from the change: see docs/ci.md in telos's source.
# The runner must let bubblewrap start, and the image must hold your tests' toolchain and Python 3.11 or later.
telos:
  image: python:3.13-trixie
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  # No script, cache, variable or artifact of another job reaches this one, and the change is not checked out.
  inherit:
    default: false
    variables: false
  needs: []
  variables:
    GIT_STRATEGY: none
    TELOS_BRANCHES: $CI_DEFAULT_BRANCH
    TELOS_SOURCE: <source>
  script:
    - cd "$(mktemp -d)"
    - |
      <fetch>
    - telos-source/scripts/ci/sandbox
    - telos-source/scripts/ci/install "$PWD/telos-venv"
    - >-
      TARGET="$CI_MERGE_REQUEST_TARGET_BRANCH_NAME" TARGET_URL="$CI_MERGE_REQUEST_PROJECT_URL.git"
      CHANGE="${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}" CHANGE_URL="$CI_PROJECT_URL.git"
      TRUSTED="$TELOS_BRANCHES" SERVER="$CI_SERVER_URL" LOGIN="gitlab-ci-token:$CI_JOB_TOKEN"
      telos-source/scripts/ci/fetch telos-base
    - cd telos-base
    - ../telos-venv/bin/telos <command> --base "origin/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME" --rev refs/change
