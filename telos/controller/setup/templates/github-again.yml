# A new run would not replace the check's last result, so after a review that run is started again.
name: telos again

# workflow_run takes this file from the default branch. It reads nothing of the change but its commit's id.
on: # zizmor: ignore[dangerous-triggers]
  workflow_run:
    workflows: [telos review]
    types: [completed]

permissions: {}

concurrency: telos-again-${{ github.event.workflow_run.head_sha }}

jobs:
  again:
    name: again
    runs-on: ubuntu-24.04
    permissions:
      actions: write # to run the check again
    steps:
      - name: Run the check again
        shell: bash
        env:
          TOKEN: ${{ github.token }}
          COMMIT: ${{ github.event.workflow_run.head_sha }}
        run: |
          ask() {
            curl --fail --silent --show-error --retry 3 --header @<(echo "Authorization: Bearer $TOKEN") \
              --request "$1" "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions/$2"
          }
          last='import json, sys; [print(run["id"], run["status"]) for run in json.load(sys.stdin)["workflow_runs"][:1]]'
          # A run that is under way may have read the reviews already, and only one that has ended can be started again.
          while :; do
            found=$(ask GET "workflows/telos.yml/runs?event=pull_request_target&head_sha=$COMMIT" | python3 -I -c "$last")
            read -r run status <<<"$found"
            [ -n "$run" ] || exit 0
            [ "$status" != completed ] || break
            sleep 10
          done
          ask POST "runs/$run/rerun"
