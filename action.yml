name: downwind
description: Installs downwind, and runs only the tests that a change can break

inputs:
  command:
    description: The command to run, such as `test` or `affected`. With none, downwind is only put on PATH.
    default: test
  args:
    description: Its arguments, one on each line.
    default: ""
  store:
    description: Where passes are kept, as for `--store`. Give its credentials as variables of the step.
    default: ""
  working-directory:
    description: The folder of the workspace.
    default: .

runs:
  using: composite
  steps:
    - id: source
      name: Name this version
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        digest=$(find Cargo.toml Cargo.lock crates -type f -print0 | LC_ALL=C sort -z | xargs -0 git hash-object | git hash-object --stdin)
        echo "key=downwind-$RUNNER_OS-$RUNNER_ARCH-${ImageOS:-}-$digest" >> "$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/downwind
        key: ${{ steps.source.outputs.key }}
    - name: Build downwind
      if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      # The action's own folder keeps the repository's toolchain file and Cargo config out of it.
      run: |
        cd "$GITHUB_ACTION_PATH"
        toolchain=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
        rustup toolchain install "$toolchain" --profile minimal --no-self-update
        RUSTFLAGS='' cargo "+$toolchain" install --locked --path crates/downwind --root "$RUNNER_TEMP/downwind"
    # Saved at once, since the job's tests may fail.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/downwind
        key: ${{ steps.source.outputs.key }}
    - name: Run downwind
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        DOWNWIND_ACTION_COMMAND: ${{ inputs.command }}
        DOWNWIND_ACTION_ARGS: ${{ inputs.args }}
        DOWNWIND_ACTION_STORE: ${{ inputs.store }}
      run: |
        echo "$RUNNER_TEMP/downwind/bin" >> "$GITHUB_PATH"
        read -ra words <<< "$DOWNWIND_ACTION_COMMAND"
        if [[ ${#words[@]} == 0 ]]; then exit; fi
        while read -r line; do
          if [[ -n $line ]]; then words+=("$line"); fi
        done <<< "${DOWNWIND_ACTION_ARGS//$'\r'/}"
        if [[ -n $DOWNWIND_ACTION_STORE ]]; then export DOWNWIND_STORE=$DOWNWIND_ACTION_STORE; fi
        # A test that lists its variables would have these in its fingerprint.
        unset "${!DOWNWIND_ACTION_@}"
        exec "$RUNNER_TEMP/downwind/bin/downwind" "${words[@]}"
