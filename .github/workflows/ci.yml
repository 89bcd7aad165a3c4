# What `downwind init --ci github` writes, with downwind built from the checkout and the tools that tests need.
# Make "downwind gate" the one required check. The other jobs come and go with the plan.
#
# The store is kept in the Actions cache. GitHub lets a pull request read its target branch's
# entries, and shows what it saves to no other branch.
name: CI

on:
  pull_request:
    # A change of the target branch is an edit, and it changes what must run.
    types: [opened, synchronize, reopened, edited]
  merge_group:
  push:
    branches: ["main"]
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

env:
  CARGO_INCREMENTAL: "0"
  DOWNWIND_TEST_TOOLS: /tmp/test-tools
  # A shard refuses a plan that was made with another toolchain, and the runners' own changes.
  RUSTUP_TOOLCHAIN: "1.95.0"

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
      # downwind is installed once for each version of its sources.
      - id: installed
        uses: actions/cache/restore@v5
        with:
          path: ${{ runner.temp }}/downwind/bin
          key: downwind-program-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('Cargo.*', 'crates/*/Cargo.toml', 'crates/*/build.rs', 'crates/*/src/**', 'crates/*/recorder/**') }}
      - name: Install downwind
        if: steps.installed.outputs.cache-hit != 'true'
        env:
          # The repository's own toolchain may be too old to build it.
          RUSTUP_TOOLCHAIN: "1.95"
        run: |
          cargo install --locked --path crates/downwind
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
      - name: Install Rust's tools
        run: |
          if ! RUSTUP_AUTO_INSTALL=0 rustup which cargo-clippy || ! rustup which cargo-fmt; then
            rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt --no-self-update
          fi
          nextest=0.9.143
          if ! cargo nextest --version 2> /dev/null | grep -qwF "$nextest"; then
            case $(uname -m) in aarch64) platform=linux-arm ;; *) platform=linux ;; esac
            mkdir -p "${CARGO_HOME:-$HOME/.cargo}/bin"
            curl -fsSL "https://get.nexte.st/$nextest/$platform" | tar -xzf - -C "${CARGO_HOME:-$HOME/.cargo}/bin"
          fi
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cargo/registry/index
            ~/.cargo/registry/cache
            ~/.cargo/git/db
          key: downwind-crates-${{ github.job }}-${{ hashFiles('**/Cargo.lock') }}
          restore-keys: downwind-crates-
      - uses: actions/cache/restore@v5
        with:
          path: ${{ runner.temp }}/downwind-store-trusted
          key: downwind-store-1-trusted-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: downwind-store-1-trusted-
      - uses: actions/cache/restore@v5
        with:
          path: ${{ runner.temp }}/downwind-store-branch
          key: downwind-store-1-branch-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: downwind-store-1-branch-
      - name: Take in the cached stores
        env:
          DOWNWIND_STORE: ${{ runner.temp }}/downwind/store.sqlite
        run: |
          mkdir -p "$RUNNER_TEMP/downwind"
          for cached in "$RUNNER_TEMP/downwind-store-trusted/store.sqlite" "$RUNNER_TEMP/downwind-store-branch/store.sqlite"; do
            if [ -f "$cached" ] && [ -f "$DOWNWIND_STORE" ]; then
              downwind store export --store "$cached" "$RUNNER_TEMP/cached.jsonl"
              downwind store import "$RUNNER_TEMP/cached.jsonl"
            elif [ -f "$cached" ]; then
              cp "$cached" "$DOWNWIND_STORE"
            fi
          done
      - name: Plan
        id: plan
        env:
          DOWNWIND_STORE: ${{ runner.temp }}/downwind/store.sqlite
          DOWNWIND_FORGE_TOKEN: ${{ github.token }}
        run: |
          if [ "$GITHUB_EVENT_NAME" = schedule ]; then set -- --all --no-cache; fi
          matrix=$(downwind plan "$@" --format github --plan "$RUNNER_TEMP/downwind/plan.json")
          printf 'matrix=%s\n' "$matrix" >> "$GITHUB_OUTPUT"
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
      - uses: actions/download-artifact@v7
        with:
          name: downwind-plan
          path: ${{ runner.temp }}/downwind
      - name: Use the planning job's downwind
        run: |
          chmod +x "$RUNNER_TEMP/downwind/bin/downwind"
          echo "$RUNNER_TEMP/downwind/bin" >> "$GITHUB_PATH"
      - name: Install Rust's tools
        run: |
          if ! RUSTUP_AUTO_INSTALL=0 rustup which cargo-clippy || ! rustup which cargo-fmt; then
            rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt --no-self-update
          fi
          nextest=0.9.143
          if ! cargo nextest --version 2> /dev/null | grep -qwF "$nextest"; then
            case $(uname -m) in aarch64) platform=linux-arm ;; *) platform=linux ;; esac
            mkdir -p "${CARGO_HOME:-$HOME/.cargo}/bin"
            curl -fsSL "https://get.nexte.st/$nextest/$platform" | tar -xzf - -C "${CARGO_HOME:-$HOME/.cargo}/bin"
          fi
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cargo/registry/index
            ~/.cargo/registry/cache
            ~/.cargo/git/db
          key: downwind-crates-${{ github.job }}-${{ hashFiles('**/Cargo.lock') }}
          restore-keys: downwind-crates-
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Install the tools that tests need
        run: |
          scripts/test --install-only
          sudo ln -sf "$DOWNWIND_TEST_TOOLS"/bin/* /usr/local/bin/
      - id: outputs
        uses: actions/cache/restore@v5
        with:
          path: |
            ./target
          key: downwind-build-${{ runner.os }}-${{ runner.arch }}-${{ matrix.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: |
            downwind-build-${{ runner.os }}-${{ runner.arch }}-${{ matrix.shard }}-
            downwind-build-${{ runner.os }}-${{ runner.arch }}-
      # A retry repeats only what has not passed.
      - uses: actions/download-artifact@v7
        if: github.run_attempt != '1'
        with:
          pattern: downwind-results-${{ matrix.shard }}-*
          path: ${{ runner.temp }}/downwind-attempts
      - name: Take in the shards' records
        env:
          DOWNWIND_STORE: ${{ runner.temp }}/downwind/store.sqlite
        run: |
          mkdir -p "$RUNNER_TEMP/downwind-attempts"
          find "$RUNNER_TEMP/downwind-attempts" -name records.jsonl -print0 | xargs -0 -r -n 1 downwind store import
      - name: Test
        env:
          DOWNWIND_STORE: ${{ runner.temp }}/downwind/store.sqlite
          SHARD: ${{ matrix.shard }}
        run: |
          date -u +%FT%TZ > "$RUNNER_TEMP/downwind-start"
          downwind test --plan "$RUNNER_TEMP/downwind/plan.json" --shard "$SHARD" --results "$RUNNER_TEMP/downwind-results"
      - name: Hand the records to the gate
        if: always()
        env:
          DOWNWIND_STORE: ${{ runner.temp }}/downwind/store.sqlite
        run: downwind store export --since "$(cat "$RUNNER_TEMP/downwind-start")" "$RUNNER_TEMP/downwind-results/records.jsonl"
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          # The gate gets every attempt, so that a retry cannot hide a failure by skipping it.
          name: downwind-results-${{ matrix.shard }}-${{ github.run_attempt }}
          path: ${{ runner.temp }}/downwind-results
          overwrite: true
          retention-days: 7
      - name: Trim the build's outputs
        if: ${{ !cancelled() }}
        continue-on-error: true
        run: |
          downwind trim
      - uses: actions/cache/save@v5
        # Nothing reads what a merge queue saves.
        if: ${{ !cancelled() && steps.outputs.outcome == 'success' && github.event_name != 'merge_group' }}
        with:
          path: |
            ./target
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
      # The config says how long a pass is kept.
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          name: downwind-plan
          path: ${{ runner.temp }}/downwind
      - name: Use the planning job's downwind
        run: |
          chmod +x "$RUNNER_TEMP/downwind/bin/downwind"
          echo "$RUNNER_TEMP/downwind/bin" >> "$GITHUB_PATH"
      - uses: actions/download-artifact@v7
        if: needs.test.result != 'skipped'
        with:
          pattern: downwind-results-*
          path: ${{ runner.temp }}/downwind-attempts
      # Another run may have saved its store since the plan was made.
      - uses: actions/cache/restore@v5
        with:
          path: ${{ runner.temp }}/downwind-store-trusted
          key: downwind-store-1-trusted-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: downwind-store-1-trusted-
      - uses: actions/cache/restore@v5
        with:
          path: ${{ runner.temp }}/downwind-store-branch
          key: downwind-store-1-branch-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: downwind-store-1-branch-
      - name: Take in the cached stores
        env:
          DOWNWIND_STORE: ${{ runner.temp }}/downwind/store.sqlite
        run: |
          mkdir -p "$RUNNER_TEMP/downwind"
          for cached in "$RUNNER_TEMP/downwind-store-trusted/store.sqlite" "$RUNNER_TEMP/downwind-store-branch/store.sqlite"; do
            if [ -f "$cached" ] && [ -f "$DOWNWIND_STORE" ]; then
              downwind store export --store "$cached" "$RUNNER_TEMP/cached.jsonl"
              downwind store import "$RUNNER_TEMP/cached.jsonl"
            elif [ -f "$cached" ]; then
              cp "$cached" "$DOWNWIND_STORE"
            fi
          done
      - name: Take in the shards' records
        env:
          DOWNWIND_STORE: ${{ runner.temp }}/downwind/store.sqlite
        run: |
          mkdir -p "$RUNNER_TEMP/downwind-attempts"
          find "$RUNNER_TEMP/downwind-attempts" -name records.jsonl -print0 | xargs -0 -r -n 1 downwind store import
      - name: Gate
        id: gate
        env:
          DOWNWIND_STORE: ${{ runner.temp }}/downwind/store.sqlite
        run: >-
          downwind gate --plan "$RUNNER_TEMP/downwind/plan.json" --results "$RUNNER_TEMP/downwind-attempts"
          --junit "$RUNNER_TEMP/downwind-junit.xml" --summary "$GITHUB_STEP_SUMMARY"
      # A red gate saves its store too, since a failure revokes an earlier pass.
      - name: Prune the store
        id: prune
        if: always() && steps.gate.outcome != 'skipped'
        env:
          DOWNWIND_STORE: ${{ runner.temp }}/downwind/store.sqlite
          CACHED: "${{ runner.temp }}/downwind-store-${{ github.ref == 'refs/heads/main' && 'trusted' || 'branch' }}"
        run: |
          downwind store prune --keep 30d
          mkdir -p "$CACHED"
          cp "$DOWNWIND_STORE" "$CACHED/store.sqlite"
      - uses: actions/cache/save@v5
        if: always() && steps.prune.outcome == 'success'
        with:
          path: "${{ runner.temp }}/downwind-store-${{ github.ref == 'refs/heads/main' && 'trusted' || 'branch' }}"
          key: "downwind-store-1-${{ github.ref == 'refs/heads/main' && 'trusted' || 'branch' }}-${{ github.run_id }}-${{ github.run_attempt }}"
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
