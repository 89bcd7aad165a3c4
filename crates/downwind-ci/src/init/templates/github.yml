# Make "downwind gate" the one required check. The other jobs come and go with the plan.
#
# Every branch gets the same store credentials, and so could write in the default branch's name. To
# prevent that, give the jobs an `environment` that holds stronger secrets for that branch alone.
name: downwind

on:
  pull_request:
    # A change of the target branch is an edit, and it changes what must run.
    types: [opened, synchronize, reopened, edited]
  merge_group:
  push:
    branches: [@@branch@@]
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

# A newer run cancels the older one of the same pull request. Any other run is alone in its group.
concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true

permissions:
  contents: read

# downwind's files stay outside the checkout, where they would count as changes.
jobs:
  plan:
    name: downwind plan
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      statuses: write
    outputs:
      # GitHub drops an output that contains a secret's value. So keep a short value, such as a
      # user name or a region, as a variable and not as a secret.
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@v6
        with:
          # Every branch and commit, but old files only when they are needed.
          fetch-depth: 0
          filter: blob:none
      - name: Install downwind
        run: @@install@@
      - name: Plan
        id: plan
        env:
          @@store@@
          DOWNWIND_FORGE_TOKEN: ${{ github.token }}
        run: |
          if [ "$GITHUB_EVENT_NAME" = schedule ]; then set -- --all --no-cache; fi
          matrix=$(downwind plan "$@" --format github --plan "$RUNNER_TEMP/downwind-plan.json")
          printf 'matrix=%s\n' "$matrix" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v6
        with:
          name: downwind-plan
          path: ${{ runner.temp }}/downwind-plan.json
          if-no-files-found: error
          overwrite: true
          retention-days: 7

  test:
    name: "shard ${{ matrix.shard }}: ${{ matrix.name }}"
    needs: plan
    # GitHub refuses an empty matrix.
    if: fromJSON(needs.plan.outputs.matrix).include[0]
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ${{ matrix.runner || 'ubuntu-24.04' }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install downwind
        run: @@install@@
      - uses: actions/download-artifact@v7
        with:
          name: downwind-plan
          path: ${{ runner.temp }}
      - name: Test
        env:
          @@store@@
          SHARD: ${{ matrix.shard }}
        run: downwind test --plan "$RUNNER_TEMP/downwind-plan.json" --shard "$SHARD" --results "$RUNNER_TEMP/downwind-results"
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          # The gate gets every attempt, so that a retry cannot hide a failure by skipping it.
          name: downwind-results-${{ matrix.shard }}-${{ github.run_attempt }}
          path: ${{ runner.temp }}/downwind-results
          overwrite: true
          retention-days: 7

  gate:
    name: downwind gate
    needs: [plan, test]
    # GitHub counts a skipped check as a pass, so this job must run whatever became of the others.
    if: always()
    runs-on: ubuntu-24.04
    steps:
      - name: Require a plan
        env:
          PLAN: ${{ needs.plan.result }}
        run: test "$PLAN" = success
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install downwind
        run: @@install@@
      - uses: actions/download-artifact@v7
        with:
          name: downwind-plan
          path: ${{ runner.temp }}
      - uses: actions/download-artifact@v7
        if: needs.test.result != 'skipped'
        with:
          pattern: downwind-results-*
          path: ${{ runner.temp }}/downwind-results
      - name: Gate
        env:
          @@store@@
        run: >-
          downwind gate --plan "$RUNNER_TEMP/downwind-plan.json" --results "$RUNNER_TEMP/downwind-results"
          --junit "$RUNNER_TEMP/downwind-junit.xml" --summary "$GITHUB_STEP_SUMMARY"
      # A shard that died in a second attempt leaves the result of its first.
      - name: Require that no shard failed
        env:
          SHARDS: ${{ needs.test.result }}
        run: test "$SHARDS" = success || test "$SHARDS" = skipped
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: downwind-junit
          path: ${{ runner.temp }}/downwind-junit.xml
          if-no-files-found: ignore
          overwrite: true
          retention-days: 7
