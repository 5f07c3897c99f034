# pre-commit puts its own environment first on the PATH. Each hook takes it off again, or the project's tests would
# run under an interpreter that lacks the project's dependencies.
- id: telos-verify
  name: telos verify
  description: Stops a push whose evidence CI would not accept.
  entry: >-
    sh -c 'telos=$(command -v telos); PATH=${PATH#*:};
    exec "$telos" verify --rev "${PRE_COMMIT_TO_REF:-${PRE_COMMIT_LOCAL_BRANCH:-HEAD}}" "$@"' sh
  language: python
  stages: [pre-push]
  always_run: true
  pass_filenames: false
  minimum_pre_commit_version: 3.2.0

- id: telos-check
  name: telos check
  description: Stops a push that telos would not certify. Needs no key and no evidence.
  entry: >-
    sh -c 'telos=$(command -v telos); PATH=${PATH#*:};
    exec "$telos" check --rev "${PRE_COMMIT_TO_REF:-${PRE_COMMIT_LOCAL_BRANCH:-HEAD}}" "$@"' sh
  language: python
  stages: [pre-push]
  always_run: true
  pass_filenames: false
  minimum_pre_commit_version: 3.2.0
