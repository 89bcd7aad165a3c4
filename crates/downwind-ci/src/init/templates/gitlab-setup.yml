@% set setup %@
# A cache must be in the checkout, where git must ignore it.
cache=$CI_PROJECT_DIR/.downwind-cache
mkdir -p "$cache"
echo '*' > "$cache/.gitignore"
export PATH="$CARGO_HOME/bin:$PATH"
@% include "install.sh" %@
@% endset %@
@% set tools %@
@% if has_lfs %@
command -v git-lfs || { apt-get update -qq && apt-get install -y -qq git-lfs; }
@% endif %@
@% if has_bazel %@
if ! command -v bazel; then
  curl -fsSL -o /usr/local/bin/bazel "https://github.com/bazelbuild/bazelisk/releases/download/v1.25.0/bazelisk-linux-$(dpkg --print-architecture)"
  chmod +x /usr/local/bin/bazel
fi
echo "common --disk_cache=$cache/bazel --repository_cache=$cache/downloads" >> ~/.bazelrc
@% endif %@
@% include "tools.sh" %@
@% endset %@
# The planning job, each shard and the gate extend this job, so that they share one image.
# To post a commit status for each skipped unit, add the CI/CD variable DOWNWIND_FORGE_TOKEN.
.downwind:
  image: rust:@{ rust.image if rust else own_toolchain }@
  interruptible: true
  variables:
    CARGO_HOME: $CI_PROJECT_DIR/.downwind-cache/cargo
    @% if rust and rust.toolchain %@
    RUSTUP_TOOLCHAIN: @{ rust.toolchain|quoted }@
    @% endif %@
    @% if has_submodules %@
    GIT_SUBMODULE_STRATEGY: recursive
    @% endif %@
    DOWNWIND_STORE:
      value: @{ store|quoted }@
      expand: false
    @% if credentials %@
    # Its credentials are these CI/CD variables of the project. Mask the secret ones.
    @% for credential in credentials %@
    # @{ credential.name }@
    @% endfor %@
    @% endif %@
  cache:
    - &tools
      key: downwind-tools
      paths:
        - .downwind-cache/downwind-*
        - .downwind-cache/downloads
        - .downwind-cache/cargo/bin
        - .downwind-cache/cargo/git/db
        - .downwind-cache/cargo/registry/cache
        - .downwind-cache/cargo/registry/index
  before_script:
    - &setup @{ setup|yaml_script(6) }@
    - @{ tools|yaml_script(6) }@

# Each shard extends this job too.
.downwind-shard:
  cache:
    - <<: *tools
      policy: pull
    - key: downwind-build-$SHARD
      when: always
      paths:
        @% for folder in (rust.target_folders if rust else []) %@
        - @{ folder|quoted }@
        @% endfor %@
        @% if has_bazel %@
        - .downwind-cache/bazel
        @% endif %@
  @% if rust %@
  after_script:
    - *setup
    - @{ (downwind ~ " trim")|yaml_script(6) }@
  @% endif %@
