# Copy this to .github/workflows/ in your skill's repository.
name: Skill

on: pull_request

permissions:
  contents: read
  pull-requests: write

# A further push waits for the run that is being paid for, and only the newest push is then tested.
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
      - uses: OWNER/skilltrial/deploy/action@v0.1.0
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          skill: skills/my-skill
          tasks-dir: evals
          model: sonnet
          trials: 5
          max-run-usd: 40
          fail-on-regression: true
