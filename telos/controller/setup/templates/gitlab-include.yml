# GitLab may start no merge request pipeline for a rule that stands only in an included file.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH || $CI_COMMIT_TAG

include:
  - local: .gitlab/telos.yml
