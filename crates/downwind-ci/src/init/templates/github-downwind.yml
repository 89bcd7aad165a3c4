      - uses: actions/download-artifact@v7
        with:
          name: downwind-plan
          path: ${{ runner.temp }}/downwind
      @% if install or action %@
      - name: Use the planning job's downwind
        run: |
          chmod +x "$RUNNER_TEMP/downwind/bin/downwind"
          echo "$RUNNER_TEMP/downwind/bin" >> "$GITHUB_PATH"
      @% endif %@
