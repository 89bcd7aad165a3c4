      @% for kind in ["trusted", "branch"] %@
      - uses: actions/cache/restore@v5
        with:
          path: ${{ runner.temp }}/downwind-store-@{ kind }@
          key: downwind-store-@{ store_format }@-@{ kind }@-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: downwind-store-@{ store_format }@-@{ kind }@-
      @% endfor %@
      - name: Take in the cached stores
        env:
          @% include "github-store.yml" %@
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
