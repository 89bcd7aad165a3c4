      - name: Take in the shards' records
        env:
          @% include "github-store.yml" %@
        run: |
          mkdir -p "$RUNNER_TEMP/downwind-attempts"
          find "$RUNNER_TEMP/downwind-attempts" -name records.jsonl -print0 | xargs -0 -r -n 1 downwind store import
