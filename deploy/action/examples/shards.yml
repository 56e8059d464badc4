# The check of pull-request.yml on three runners. It may spend 3 × $15.
name: Skill, in shards

on: pull_request

permissions:
  contents: read

concurrency: skilltrial-${{ github.event.pull_request.number }}

jobs:
  shard:
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    strategy:
      fail-fast: false
      matrix:
        shard: [1/3, 2/3, 3/3]
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: OWNER/skilltrial/deploy/action@v0.1.0
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          skill: skills/my-skill
          tasks-dir: evals
          model: sonnet
          trials: 5
          max-run-usd: 15
          shard: ${{ matrix.shard }}

  merge:
    needs: shard
    if: always()
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          pattern: skilltrial-skills-my-skill-shard-*
          path: ${{ runner.temp }}/shards
      - uses: OWNER/skilltrial/deploy/action@v0.1.0
        with:
          # With these two, it skips whenever the shards did.
          skill: skills/my-skill
          tasks-dir: evals
          merge: ${{ runner.temp }}/shards
          fail-on-regression: true
