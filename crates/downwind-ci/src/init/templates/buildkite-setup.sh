# shellcheck shell=sh
# The planning step, each shard and the gate read this file first.

# What outlasts a job. On hosted agents, make it a cache volume. Other branches get a folder of
# their own, but only a queue of their own keeps them from writing the default branch's.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/downwind-ci/${BUILDKITE_PIPELINE_SLUG:-pipeline}
if [ "${BUILDKITE_BRANCH:-}" != @{ branch|shell_word }@ ] || [ "${BUILDKITE_PULL_REQUEST:-false}" != false ]; then
  cache=$cache/branches
fi

@% include "install.sh" %@
@% if rust and rust.toolchain %@
export RUSTUP_TOOLCHAIN=@{ rust.toolchain }@
@% endif %@
@% include "tools.sh" %@

# Calls downwind in the folder of its config.
downwind_here() { @{ downwind }@ "$@"; }
@% if has_lfs %@

git lfs pull
@% endif %@
@% if rust %@

# The agent cleans its checkout for each job, so the build's outputs wait outside it.
kept=$cache/outputs/${BUILDKITE_AGENT_NAME:-agent}
downwind_before_shard() {
  @% for folder in rust.target_folders %@
  [ -e @{ ("./" ~ folder)|shell_word }@ ] || [ ! -d "$kept/@{ loop.index }@" ] || mv "$kept/@{ loop.index }@" @{ ("./" ~ folder)|shell_word }@
  @% endfor %@
}
downwind_after_shard() {
  downwind_here trim
  mkdir -p "$kept"
  @% for folder in rust.target_folders %@
  [ ! -d @{ ("./" ~ folder)|shell_word }@ ] || { rm -rf "${kept:?}/@{ loop.index }@" && mv @{ ("./" ~ folder)|shell_word }@ "$kept/@{ loop.index }@"; }
  @% endfor %@
}
@% endif %@

export DOWNWIND_STORE=@{ store|shell_word }@
@% if credentials %@

# From the agent's environment, or else from the cluster's secrets of these names.
@% for credential in credentials %@
@{ credential.name }@=${@{ credential.name }@:-$(buildkite-agent secret get @{ credential.name }@ || true)}
export @{ credential.name }@
@% endfor %@
@% endif %@

# To post a commit status for each skipped unit, export DOWNWIND_FORGE, DOWNWIND_FORGE_URL,
# DOWNWIND_FORGE_REPOSITORY and DOWNWIND_FORGE_TOKEN.
