# Compares the registry's skills in shards, and adds the run to the leaderboard on Pages.
# It spends money, and does nothing until one of the two secrets is set. See docs/guides/github.md.
name: Registry

on:
  schedule:
    - cron: 17 6 * * 1
  workflow_dispatch:
    inputs:
      skills:
        description: Skills, separated by spaces. Empty means the whole registry.
      model:
        description: The model
        default: sonnet
      trials:
        description: Trials of each arm on each task
        default: "3"
      shards:
        description: Runners that share the trials, from 1 to 32
        default: "4"
      max-run-usd:
        description: The most that all shards together may spend, in dollars
        default: "160"

permissions: {}

env:
  SKILLS: ${{ inputs.skills }}
  MODEL: ${{ inputs.model || 'sonnet' }}
  TRIALS: ${{ inputs.trials || '3' }}
  SHARDS: ${{ inputs.shards || '4' }}
  MAX_RUN_USD: ${{ inputs.max-run-usd || vars.WEEKLY_MAX_RUN_USD || '160' }}

jobs:
  key:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      is-set: ${{ secrets.ANTHROPIC_API_KEY != '' || secrets.CLAUDE_CODE_OAUTH_TOKEN != '' }}
    steps:
      - name: Say why nothing runs
        env:
          IS_SET: ${{ secrets.ANTHROPIC_API_KEY != '' || secrets.CLAUDE_CODE_OAUTH_TOKEN != '' }}
        if: env.IS_SET != 'true'
        run: echo "::notice::Nothing was run. Set the secret ANTHROPIC_API_KEY or CLAUDE_CODE_OAUTH_TOKEN."

  # Every shard gets this job's executable and its commit of each skill, so that they can be merged.
  plan:
    needs: key
    if: needs.key.outputs.is-set == 'true'
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: read
    outputs:
      shards: ${{ steps.plan.outputs.shards }}
      shard-usd: ${{ steps.plan.outputs.shard-usd }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: cargo build --release --locked --package skilltrial
      - name: Fetch the skills and divide the cap
        id: plan
        run: deploy/release/plan-shards.sh target/release/skilltrial "$RUNNER_TEMP/set-up"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: executable
          path: target/release/skilltrial
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: set-up
          path: ${{ runner.temp }}/set-up
          retention-days: 7

  shard:
    needs: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    permissions:
      contents: read
    strategy:
      # One shard's trouble must not end trials that the others are paying for.
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.plan.outputs.shards) }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: "{executable,set-up}"
          merge-multiple: true
          path: ${{ runner.temp }}/set-up
      - name: Take the planned skills
        working-directory: ${{ runner.temp }}/set-up
        run: tar -xf cache.tar
      - uses: ./deploy/action
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          CLAUDE_CODE_OAUTH_TOKEN: ${{ secrets.CLAUDE_CODE_OAUTH_TOKEN }}
          SKILLTRIAL_CACHE: ${{ runner.temp }}/set-up/cache
        with:
          binary: ${{ runner.temp }}/set-up/skilltrial
          name: registry
          skills: ${{ env.SKILLS }}
          model: ${{ env.MODEL }}
          trials: ${{ env.TRIALS }}
          shard: ${{ matrix.shard }}
          # The planned commits are in the cache. ECC's MCP servers need a network, which the tasks lack.
          args: --offline --allow-broken ecc
          max-run-usd: ${{ needs.plan.outputs.shard-usd }}
          # The built-in tasks' tests are in this repository anyway.
          keep-state: true

  merge:
    needs: [plan, shard]
    if: always() && needs.plan.result == 'success'
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
    outputs:
      artifact-id: ${{ steps.merge.outputs.artifact-id }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: executable
          path: ${{ runner.temp }}/bin
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: skilltrial-registry-shard-*
          path: ${{ runner.temp }}/shards
      - uses: ./deploy/action
        id: merge
        with:
          binary: ${{ runner.temp }}/bin/skilltrial
          name: registry
          merge: ${{ runner.temp }}/shards

  # Only a whole, sound run of the default branch is published.
  leaderboard:
    needs: merge
    if: >-
      !cancelled() && needs.merge.result == 'success' &&
      (github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch)
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    concurrency: leaderboard
    permissions:
      contents: write
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: executable
          path: ${{ runner.temp }}/bin
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          artifact-ids: ${{ needs.merge.outputs.artifact-id }}
          path: ${{ runner.temp }}/run
      - name: Add the run to the branch that keeps the history
        env:
          SKILLTRIAL: ${{ runner.temp }}/bin/skilltrial
        run: |
          chmod +x "$SKILLTRIAL"
          deploy/release/leaderboard.sh "$RUNNER_TEMP/run" "$RUNNER_TEMP/site"
      - uses: actions/upload-pages-artifact@fc324d3547104276b827a68afc52ff2a11cc49c9 # v5.0.0
        with:
          name: pages-${{ github.run_attempt }}
          path: ${{ runner.temp }}/site
      - uses: actions/deploy-pages@cd2ce8fcbc39b97be8ca5fce6e763baed58fa128 # v5.0.0
        id: deploy
        with:
          artifact_name: pages-${{ github.run_attempt }}
