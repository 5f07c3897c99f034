# A review starts this, and its end starts telos-again.yml, which has the right to run the check again.
name: telos review

on:
  pull_request_review:
    types: [submitted, dismissed]

permissions: {}

jobs:
  reviewed:
    name: reviewed
    runs-on: ubuntu-24.04
    steps:
      - run: "true"
