      @% if rust %@
      @% set tools %@@% include "tools.sh" %@@% endset %@
      - name: Install Rust's tools
        run: @{ tools|without_expressions|yaml_script(10) }@
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cargo/registry/index
            ~/.cargo/registry/cache
            ~/.cargo/git/db
          key: downwind-crates-${{ github.job }}-${{ hashFiles('**/Cargo.lock') }}
          restore-keys: downwind-crates-
      @% endif %@
      @% if has_bazel %@
      - name: Give Bazel its caches
        run: echo "common --disk_cache=$HOME/.cache/bazel-disk --repository_cache=$HOME/.cache/bazel-downloads" >> ~/.bazelrc
      - uses: actions/cache@v5
        with:
          path: ~/.cache/bazel-downloads
          key: downwind-downloads-${{ github.job }}-${{ hashFiles('**/MODULE.bazel*', '**/WORKSPACE*') }}
          restore-keys: downwind-downloads-
      @% endif %@
