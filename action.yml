name: telos
description: Judges a pull request or a merge group by the base's policy, running the change only in a sandbox.

inputs:
  keyless:
    description: With "true", the change needs no evidence, and approving reviews answer its requests.
    default: "false"
  extras:
    description: The extras of telos that the policy's seats need, with commas between them. A signing key brings `models`.
    default: ""
  signing-key:
    description: A controller's key. With it, commits that have no evidence are certified; without it, they are blocked.
    default: ""
  branches:
    description: The protected branches whose policy may judge, with spaces between them.
    default: ${{ github.event.repository.default_branch }}
  submodules:
    description: Whether to fill the base's submodules.
    default: "false"
  python:
    description: The interpreter that runs telos, 3.11 or later. The project's tests use the one on the PATH.
    default: /usr/bin/python3
  token:
    description: Reads the repository, and in a keyless check the reviews. No setup or test gets it.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - name: Set up the sandbox
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
      run: '"$GITHUB_ACTION_PATH/scripts/ci/sandbox" "$PYTHON"'

    - name: Install telos
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
        EXTRAS: ${{ inputs.extras }}
        HAS_KEY: ${{ inputs.signing-key != '' }}
      run: |
        if [ "$HAS_KEY" = true ]; then EXTRAS=${EXTRAS:-models}; fi
        "$GITHUB_ACTION_PATH/scripts/ci/install" "$RUNNER_TEMP/telos-venv" "$PYTHON" "$EXTRAS"

    - name: Fetch the base and the change
      shell: bash
      env:
        TARGET: ${{ github.event.pull_request.base.ref || github.event.merge_group.base_ref }}
        TRUSTED: ${{ inputs.branches }}
        CHANGE: ${{ github.event.pull_request.head.sha || github.event.merge_group.head_sha }}
        PARENT: ${{ github.event.merge_group.base_sha }}
        LOGIN: x-access-token:${{ inputs.token }}
        SUBMODULES: ${{ inputs.submodules }}
      run: |
        export SERVER="$GITHUB_SERVER_URL" TARGET_URL="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
        "$GITHUB_ACTION_PATH/scripts/ci/fetch" "$RUNNER_TEMP/telos-base"

    - name: Judge the change
      shell: bash
      env:
        TARGET: ${{ github.event.pull_request.base.ref || github.event.merge_group.base_ref }}
        TELOS_SIGNING_KEY: ${{ inputs.signing-key }}
        KEYLESS: ${{ inputs.keyless }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: |
        cd "$RUNNER_TEMP/telos-base"
        command=(verify)
        if [ -n "$TELOS_SIGNING_KEY" ]; then command=(certify --out "$RUNNER_TEMP/telos.bundle"); fi
        if [ "$KEYLESS" = true ]; then command=(check --pull-request); else unset GITHUB_TOKEN; fi
        "$RUNNER_TEMP/telos-venv/bin/telos" "${command[@]}" --base "origin/${TARGET#refs/heads/}" --rev refs/change

    - name: Keep the bundle
      if: ${{ !cancelled() && inputs.signing-key != '' }}
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: telos-bundle-${{ github.run_attempt }}
        path: ${{ runner.temp }}/telos.bundle
        if-no-files-found: ignore
