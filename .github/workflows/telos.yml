name: telos

# pull_request_target takes this file from the default branch, so a change cannot rewrite its own check.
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
    steps:
      # A change to telos is judged by the telos from before it.
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: refs/heads/${{ github.event.repository.default_branch }}
          persist-credentials: false
      - name: Install the programs that the tests start
        run: scripts/setup --dev
      # In a merge queue, `$/` would be the action as the change has it.
      - uses: ./ # zizmor: ignore[self-repository]
