@% set kind = "${{ github.ref == " ~ ("refs/heads/" ~ branch)|expression_literal ~ " && 'trusted' || 'branch' }}" %@
# Make "downwind gate" the one required check. The other jobs come and go with the plan.
#
@% if store %@
# Every branch gets the same store credentials, and so could write in the default branch's name. To
# prevent that, give the jobs an `environment` that holds stronger secrets for that branch alone.
@% else %@
# The store is kept in the Actions cache. GitHub lets a pull request read its target branch's
# entries, and shows what it saves to no other branch.
@% endif %@
name: downwind

on:
  pull_request:
    # A change of the target branch is an edit, and it changes what must run.
    types: [opened, synchronize, reopened, edited]
  merge_group:
  push:
    branches: [@{ branch|github_filter }@]
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

# A newer run cancels the older one of the same pull request. Any other run is alone in its group.
concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.event.pull_request.number || github.run_id }}
  # After an edit of the text, the new run waits, and then finds the older one's passes.
  cancel-in-progress: ${{ github.event.action != 'edited' || github.event.changes.base != null }}

permissions:
  contents: read
@% if rust %@

env:
  CARGO_INCREMENTAL: "0"
  @% if rust.toolchain %@
  # A shard refuses a plan that was made with another toolchain, and the runners' own changes.
  RUSTUP_TOOLCHAIN: @{ rust.toolchain|quoted }@
  @% endif %@
@% endif %@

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
          @% if has_submodules %@
          submodules: recursive
          @% endif %@
          @% if has_lfs %@
          lfs: true
          @% endif %@
      @% if action %@
      - uses: @{ action|quoted }@
        with:
          command: ""
      @% elif install %@
      # downwind is installed once. Change this key to install it again.
      - id: installed
        uses: actions/cache/restore@v5
        with:
          path: ${{ runner.temp }}/downwind/bin
          key: downwind-program-${{ runner.os }}-${{ runner.arch }}-@{ install_digest }@
      - name: Install downwind
        if: steps.installed.outputs.cache-hit != 'true'
        env:
          # The repository's own toolchain may be too old to build it.
          RUSTUP_TOOLCHAIN: @{ own_toolchain|quoted }@
        run: @{ install|without_expressions|yaml_script(10) }@
      - name: Keep downwind for the other jobs
        run: |
          kept=$RUNNER_TEMP/downwind/bin
          mkdir -p "$kept"
          [ -x "$kept/downwind" ] || cp "$(command -v downwind)" "$kept/"
          echo "$kept" >> "$GITHUB_PATH"
      - uses: actions/cache/save@v5
        if: steps.installed.outputs.cache-hit != 'true'
        with:
          path: ${{ runner.temp }}/downwind/bin
          key: ${{ steps.installed.outputs.cache-primary-key }}
      @% endif %@
      @% include "github-tools.yml" %@
      @% if not store %@
      @% include "github-cached-store.yml" %@
      @% endif %@
      - name: Plan
        id: plan
        env:
          @% include "github-store.yml" %@
          DOWNWIND_FORGE_TOKEN: ${{ github.token }}
        @% set script %@
if [ "$GITHUB_EVENT_NAME" = schedule ]; then set -- --all --no-cache; fi
matrix=$(@{ downwind }@ plan "$@" --format github --plan "$RUNNER_TEMP/downwind/plan.json")
printf 'matrix=%s\n' "$matrix" >> "$GITHUB_OUTPUT"
        @% if store %@
if [ "$GITHUB_EVENT_NAME" = schedule ]; then @{ downwind }@ store prune || true; fi
        @% endif %@
        @% endset %@
        run: @{ script|without_expressions|yaml_script(10) }@
      - uses: actions/upload-artifact@v6
        with:
          name: downwind-plan
          path: ${{ runner.temp }}/downwind
          if-no-files-found: error
          overwrite: true
          retention-days: 7

  test:
    name: "shard ${{ matrix.shard }}: ${{ matrix.name }}"
    needs: plan
    # GitHub refuses an empty matrix.
    if: fromJSON(needs.plan.outputs.matrix).include[0]
    strategy:
      # `fail_fast` under `[plan]` in downwind.toml turns this on.
      fail-fast: ${{ fromJSON(needs.plan.outputs.matrix).include[0].fail_fast == true }}
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ${{ matrix.runner || 'ubuntu-24.04' }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          @% if has_submodules %@
          submodules: recursive
          @% endif %@
          @% if has_lfs %@
          lfs: true
          @% endif %@
      @% include "github-downwind.yml" %@
      @% include "github-tools.yml" %@
      @% set outputs %@
      @% for folder in (rust.target_folders if rust else []) %@
./@{ folder }@
      @% endfor %@
      @% if has_bazel %@
~/.cache/bazel-disk
      @% endif %@
      @% endset %@
      - id: outputs
        uses: actions/cache/restore@v5
        with:
          path: @{ outputs|without_expressions|yaml_script(12) }@
          key: downwind-build-${{ runner.os }}-${{ runner.arch }}-${{ matrix.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: |
            downwind-build-${{ runner.os }}-${{ runner.arch }}-${{ matrix.shard }}-
            downwind-build-${{ runner.os }}-${{ runner.arch }}-
      @% if not store %@
      # A retry repeats only what has not passed.
      - uses: actions/download-artifact@v7
        if: github.run_attempt != '1'
        with:
          pattern: downwind-results-${{ matrix.shard }}-*
          path: ${{ runner.temp }}/downwind-attempts
      @% include "github-records.yml" %@
      @% endif %@
      - name: Test
        env:
          @% include "github-store.yml" %@
          SHARD: ${{ matrix.shard }}
        run: |
          @% if not store %@
          date -u +%FT%TZ > "$RUNNER_TEMP/downwind-start"
          @% endif %@
          downwind test --plan "$RUNNER_TEMP/downwind/plan.json" --shard "$SHARD" --results "$RUNNER_TEMP/downwind-results"
      @% if not store %@
      - name: Hand the records to the gate
        if: always()
        env:
          @% include "github-store.yml" %@
        run: downwind store export --since "$(cat "$RUNNER_TEMP/downwind-start")" "$RUNNER_TEMP/downwind-results/records.jsonl"
      @% endif %@
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          # The gate gets every attempt, so that a retry cannot hide a failure by skipping it.
          name: downwind-results-${{ matrix.shard }}-${{ github.run_attempt }}
          path: ${{ runner.temp }}/downwind-results
          overwrite: true
          retention-days: 7
      @% if rust %@
      - name: Trim the build's outputs
        if: ${{ !cancelled() }}
        continue-on-error: true
        run: @{ (downwind ~ " trim")|without_expressions|yaml_script(10) }@
      @% endif %@
      - uses: actions/cache/save@v5
        # Nothing reads what a merge queue saves.
        if: ${{ !cancelled() && steps.outputs.outcome == 'success' && github.event_name != 'merge_group' }}
        with:
          path: @{ outputs|without_expressions|yaml_script(12) }@
          key: ${{ steps.outputs.outputs.cache-primary-key }}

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
      @% if not store %@
      # The config says how long a pass is kept.
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      @% endif %@
      @% include "github-downwind.yml" %@
      - uses: actions/download-artifact@v7
        if: needs.test.result != 'skipped'
        with:
          pattern: downwind-results-*
          path: ${{ runner.temp }}/downwind-attempts
      @% if not store %@
      # Another run may have saved its store since the plan was made.
      @% include "github-cached-store.yml" %@
      @% include "github-records.yml" %@
      @% endif %@
      - name: Gate
        id: gate
        env:
          @% include "github-store.yml" %@
        run: >-
          downwind gate --plan "$RUNNER_TEMP/downwind/plan.json" --results "$RUNNER_TEMP/downwind-attempts"
          --junit "$RUNNER_TEMP/downwind-junit.xml" --summary "$GITHUB_STEP_SUMMARY"
      @% if not store %@
      # A red gate saves its store too, since a failure revokes an earlier pass.
      - name: Prune the store
        id: prune
        if: always() && steps.gate.outcome != 'skipped'
        env:
          @% include "github-store.yml" %@
          CACHED: @{ ("${{ runner.temp }}/downwind-store-" ~ kind)|quoted }@
        @% set script %@
@{ downwind }@ store prune --keep 30d
mkdir -p "$CACHED"
cp "$DOWNWIND_STORE" "$CACHED/store.sqlite"
        @% endset %@
        run: @{ script|without_expressions|yaml_script(10) }@
      - uses: actions/cache/save@v5
        if: always() && steps.prune.outcome == 'success'
        with:
          path: @{ ("${{ runner.temp }}/downwind-store-" ~ kind)|quoted }@
          key: @{ ("downwind-store-" ~ store_format ~ "-" ~ kind ~ "-${{ github.run_id }}-${{ github.run_attempt }}")|quoted }@
      @% endif %@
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
