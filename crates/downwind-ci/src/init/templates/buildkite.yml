# The planning step adds the shards and the gate to the build. Agents need git and @{ "rustup" if rust else "" }@@{ " and " if rust and has_bazel else "" }@@{ "Bazel" if has_bazel else "" }@.
#
# Make the build's own status the one required check. It is red unless planning and the gate passed.
#
# Buildkite keeps the rest in the pipeline's settings:
# - Schedules: add a nightly build of the default branch.
# - Builds: cancel intermediate builds, with a branch filter that leaves out the default branch.
# - GitHub: build pull requests, also when their base branch changes, and build merge queues.
steps:
  - label: downwind plan
    key: downwind-plan
    command: |
      set -e
      . @{ buildkite_setup }@
      # The agent fetches only the commit. If this job cannot fetch, an older base only makes more run.
      target=$${BUILDKITE_PULL_REQUEST_BASE_BRANCH:-$${BUILDKITE_MERGE_QUEUE_BASE_BRANCH:-$$BUILDKITE_PIPELINE_DEFAULT_BRANCH}}
      git fetch --no-tags origin "+refs/heads/$$target:refs/remotes/origin/$$target" || true
      # A checkout that the agent keeps has a local branch of that name, as old as the clone.
      git branch -q -D -- "$$target" 2> /dev/null || true
      set --
      if [ "$$BUILDKITE_SOURCE" = schedule ]; then set -- --all --no-cache; fi
      pipeline=$$(downwind_here plan "$$@" --format buildkite --plan "$$PWD/downwind-plan.json")
      # Shards start as soon as they are uploaded, so the plan goes first.
      buildkite-agent artifact upload downwind-plan.json
      printf '%s\n' "$$pipeline" | buildkite-agent pipeline upload
      if [ "$$BUILDKITE_SOURCE" = schedule ]; then downwind_here store prune || true; fi
