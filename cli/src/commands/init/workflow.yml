# Compares the skill with no skill, and with its base version, on each pull request.
name: Skill

on: pull_request

permissions:
  contents: read
  pull-requests: write

# A further push waits for the run that is being paid for.
concurrency: skilltrial-${{ github.event.pull_request.number }}

jobs:
  compare:
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2 # The base version comes from git.
          persist-credentials: false
      - uses: OWNER/skilltrial/deploy/action@vVERSION
        env:
          # The variables
        with:
          fail-on-regression: true
