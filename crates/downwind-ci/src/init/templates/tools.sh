@% if rust %@
@% if rust.toolchain %@
if ! RUSTUP_AUTO_INSTALL=0 rustup which cargo-clippy || ! rustup which cargo-fmt; then
  rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt --no-self-update
fi
@% else %@
# The repository's toolchain file pins Rust.
@% set enter = "cd " ~ ("./" ~ folder)|shell_word ~ " && " if folder else "" %@
if ! (@{ enter }@RUSTUP_AUTO_INSTALL=0 rustup which cargo-clippy && rustup which cargo-fmt); then
  (@{ enter }@rustup toolchain install --no-self-update && rustup component add clippy rustfmt)
fi
@% endif %@
@% if rust.nextest %@
nextest=@{ rust.nextest }@
if ! cargo nextest --version 2> /dev/null | grep -qwF "$nextest"; then
  case $(uname -m) in aarch64) platform=linux-arm ;; *) platform=linux ;; esac
  mkdir -p "${CARGO_HOME:-$HOME/.cargo}/bin"
  curl -fsSL "https://get.nexte.st/$nextest/$platform" | tar -xzf - -C "${CARGO_HOME:-$HOME/.cargo}/bin"
fi
@% endif %@
@% endif %@
