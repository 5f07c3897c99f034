# This check binds only under a branch rule: see docs/ci.md in telos's source.
name: telos

# pull_request_target takes this file from the default branch, so a change cannot rewrite its own check.
# Add no step that checks out or runs the change: telos runs it, in the sandbox.
on: # zizmor: ignore[dangerous-triggers]
  pull_request_target:
    types: [opened, synchronize, reopened, edited]
  merge_group:

permissions: {}

jobs:
  telos:
    name: telos
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      <keyless>pull-requests: write
    steps:
      - name: Fetch telos
        shell: bash
        env:
          TELOS_SOURCE: <source>
        run: |
          <fetch>
      # The action is the copy fetched above, not a folder of this repository.
      - uses: ./telos-source # zizmor: ignore[self-repository]
        <keyless>with: {keyless: "true"}
