name: skilltrial
description: Measures whether a skill makes a coding agent better, and what it costs.

# Inputs reach the scripts through `env` alone. docs/guides/github.md is the manual.
inputs:
  skill:
    description: The path of one skill in this repository. A pull request also tests its base version.
  skills:
    description: Instead, any skills that `skilltrial run` takes, separated by spaces. Empty means its default.
  base:
    description: The commit that has the base version of `skill`, in place of the pull request's.
  max-run-usd:
    description: The most that this job may spend, or `none`. Required, except with `merge`.
  tasks-dir:
    description: As --tasks-dir.
  suite:
    description: As --suite, but `builtin` if no tasks are named.
  trials:
    description: As --trials.
  agent:
    description: As --agent.
  provider:
    description: As --provider.
  model:
    description: As --model.
  effort:
    description: As --effort.
  judge:
    description: As --judge.
  args:
    description: Further flags of `skilltrial run`. Quotes group words, and nothing is expanded.
  fail-on-regression:
    description: Fail if an arm hurts, against the baseline or against its base version.
    default: "false"
  min-pass-rate:
    description: Fail if an arm passes less often than this percentage.
  max-cost-ratio:
    description: Fail if an arm costs more than this many times what the baseline does.
  fail-on-broken-task:
    description: Fail if nothing passes a task, or an arm always fails one that the baseline always passes.
    default: "false"
  time-limit:
    description: Minutes after which the run stops and reports. Keep it well below the job's own limit.
    default: "330"
  shard:
    description: I/N runs only that share of the trials.
  merge:
    description: A folder of downloaded shards to report on. Nothing is run.
  name:
    description: Tells this use's comment and artifact from those of others. By default it is made from `skill`.
  upload:
    description: Whether to upload the results.
    default: "true"
  keep-state:
    description: Also upload the whole run folder, for `resume` and `regrade`. It holds the hidden tests.
    default: "false"
  comment:
    description: Whether to comment on a pull request.
    default: "true"
  github-token:
    description: The token with which to comment.
    default: ${{ github.token }}
  binary:
    description: The path of a skilltrial executable.
  archive:
    description: The https address or the path of a release archive.
  archive-sha256:
    description: Its checksum. By default it is read from the .sha256 file beside it.

outputs:
  exit-code:
    description: 0 done or skipped, 1 a gate failed, 2 bad input, 3 incomplete or invalid.
    value: ${{ steps.finish.outputs.exit-code }}
  skipped:
    description: Why nothing ran, which is `fork`, `unchanged` or `deleted`.
    value: ${{ steps.prepare.outputs.skipped }}
  decision:
    description: "`adopt`, `drop` or `undecided`. Empty unless the run is whole and sound, and tests one arm."
    value: ${{ steps.collect.outputs.decision }}
  verdict:
    description: That arm's verdict against the baseline, which by default has no skill.
    value: ${{ steps.collect.outputs.verdict }}
  delta:
    description: The change in pass rate against the baseline, as a fraction.
    value: ${{ steps.collect.outputs.delta }}
  lo:
    description: The low end of its interval.
    value: ${{ steps.collect.outputs.lo }}
  hi:
    description: The high end of its interval.
    value: ${{ steps.collect.outputs.hi }}
  cost-verdict:
    description: "`cheaper`, `dearer` or `inconclusive`, against the baseline."
    value: ${{ steps.collect.outputs.cost-verdict }}
  cost-ratio:
    description: How many times as much as the baseline the arm costs.
    value: ${{ steps.collect.outputs.cost-ratio }}
  base-decision:
    description: The decision against the base version, if there is one.
    value: ${{ steps.collect.outputs.base-decision }}
  base-verdict:
    description: The verdict against the base version, if there is one.
    value: ${{ steps.collect.outputs.base-verdict }}
  base-delta:
    description: The change in pass rate against the base version, as a fraction.
    value: ${{ steps.collect.outputs.base-delta }}
  base-lo:
    description: The low end of its interval.
    value: ${{ steps.collect.outputs.base-lo }}
  base-hi:
    description: The high end of its interval.
    value: ${{ steps.collect.outputs.base-hi }}
  base-cost-verdict:
    description: The verdict on cost against the base version.
    value: ${{ steps.collect.outputs.base-cost-verdict }}
  base-cost-ratio:
    description: How many times as much as its base version the skill costs.
    value: ${{ steps.collect.outputs.base-cost-ratio }}
  regression:
    description: Whether an arm hurts. Empty unless the run is whole and sound.
    value: ${{ steps.collect.outputs.regression }}
  cost:
    description: The dollars that the run spent. Empty if that is unknown.
    value: ${{ steps.collect.outputs.cost }}
  notional:
    description: Whether a subscription paid for those dollars.
    value: ${{ steps.collect.outputs.notional }}
  scripted:
    description: Whether a model was the scripted one, so that the figures prove nothing.
    value: ${{ steps.collect.outputs.scripted }}
  results:
    description: The folder of publishable results.
    value: ${{ steps.collect.outputs.results }}
  artifact-url:
    description: Where they were uploaded.
    value: ${{ steps.upload.outputs.artifact-url || steps.upload-again.outputs.artifact-url }}
  artifact-id:
    description: The artifact's id, by which a later job can download it.
    value: ${{ steps.upload.outputs.artifact-id || steps.upload-again.outputs.artifact-id }}
  comment-url:
    description: The comment, if it was posted.
    value: ${{ steps.comment.outputs.comment-url }}

# `exec` lets a cancellation's signal reach the script. Each step after the run has `always()`, so
# that trials which were paid for are kept however the run ends.
runs:
  using: composite
  steps:
    - name: Read the inputs
      id: prepare
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/prepare.sh"
      env:
        INPUT_SKILL: ${{ inputs.skill }}
        INPUT_SKILLS: ${{ inputs.skills }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_MAX_RUN_USD: ${{ inputs.max-run-usd }}
        INPUT_TASKS_DIR: ${{ inputs.tasks-dir }}
        INPUT_SUITE: ${{ inputs.suite }}
        INPUT_TRIALS: ${{ inputs.trials }}
        INPUT_AGENT: ${{ inputs.agent }}
        INPUT_PROVIDER: ${{ inputs.provider }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_EFFORT: ${{ inputs.effort }}
        INPUT_JUDGE: ${{ inputs.judge }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_FAIL_ON_REGRESSION: ${{ inputs.fail-on-regression }}
        INPUT_MIN_PASS_RATE: ${{ inputs.min-pass-rate }}
        INPUT_MAX_COST_RATIO: ${{ inputs.max-cost-ratio }}
        INPUT_FAIL_ON_BROKEN_TASK: ${{ inputs.fail-on-broken-task }}
        INPUT_TIME_LIMIT: ${{ inputs.time-limit }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_MERGE: ${{ inputs.merge }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_UPLOAD: ${{ inputs.upload }}
        INPUT_KEEP_STATE: ${{ inputs.keep-state }}
        INPUT_COMMENT: ${{ inputs.comment }}

    - name: Get skilltrial
      id: install
      if: steps.prepare.outputs.mode != ''
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/install.sh"
      env:
        WORK: ${{ steps.prepare.outputs.work }}
        INPUT_BINARY: ${{ inputs.binary }}
        INPUT_ARCHIVE: ${{ inputs.archive }}
        INPUT_ARCHIVE_SHA256: ${{ inputs.archive-sha256 }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}

    - name: Look for an earlier build
      id: cache
      if: steps.install.outputs.cache-key != ''
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        key: ${{ steps.install.outputs.cache-key }}
        path: ${{ steps.install.outputs.build }}

    - name: Build skilltrial
      id: build
      if: steps.install.outputs.cache-key != '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/build.sh"
      env:
        WORK: ${{ steps.prepare.outputs.work }}
        BUILD: ${{ steps.install.outputs.build }}

    - name: Keep the build
      if: steps.build.outcome == 'success'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        key: ${{ steps.install.outputs.cache-key }}
        path: ${{ steps.install.outputs.build }}

    - name: Run the trials
      if: steps.prepare.outputs.mode == 'run' || steps.prepare.outputs.mode == 'shard'
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/run.sh"
      env:
        WORK: ${{ steps.prepare.outputs.work }}
        INPUT_TIME_LIMIT: ${{ inputs.time-limit }}

    - name: Collect the results
      id: collect
      if: always() && steps.install.outcome == 'success'
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/collect.sh"
      env:
        WORK: ${{ steps.prepare.outputs.work }}
        MODE: ${{ steps.prepare.outputs.mode }}
        INPUT_MERGE: ${{ inputs.merge }}
        INPUT_KEEP_STATE: ${{ inputs.keep-state }}

    - name: Upload the results
      id: upload
      if: always() && steps.collect.outputs.results != '' && inputs.upload == 'true'
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.prepare.outputs.artifact }}
        path: ${{ steps.collect.outputs.results }}
        include-hidden-files: true

    # Another job of a matrix, or an earlier attempt at this one, may have taken the name.
    - name: Upload them under another name
      id: upload-again
      if: always() && steps.upload.outcome == 'failure'
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.prepare.outputs.unique-artifact }}
        path: ${{ steps.collect.outputs.results }}
        include-hidden-files: true

    - name: Upload the whole run folder
      if: always() && steps.collect.outputs.state != ''
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: state-${{ steps.prepare.outputs.unique-artifact }}
        path: ${{ steps.collect.outputs.state }}

    - name: Write the job summary
      if: always() && steps.collect.outputs.results != ''
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/summarize.sh"
      env:
        WORK: ${{ steps.prepare.outputs.work }}
        LINK: ${{ steps.upload.outputs.artifact-url || steps.upload-again.outputs.artifact-url }}

    - name: Comment
      id: comment
      if: always() && steps.collect.outputs.results != '' && steps.prepare.outputs.comment == 'true'
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/comment.sh"
      env:
        WORK: ${{ steps.prepare.outputs.work }}
        NAME: ${{ steps.prepare.outputs.name }}
        LINK: ${{ steps.upload.outputs.artifact-url || steps.upload-again.outputs.artifact-url }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}

    - name: Pass or fail
      id: finish
      if: always() && steps.prepare.outputs.work != ''
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/finish.sh"
      env:
        WORK: ${{ steps.prepare.outputs.work }}
