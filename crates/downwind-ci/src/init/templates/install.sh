@% if install %@
# downwind is installed once for each version of this command.
installed=$cache/downwind-@{ install_digest }@
if [ ! -x "$installed/downwind" ]; then (
# The repository's own toolchain may be too old to build it.
export RUSTUP_TOOLCHAIN=@{ own_toolchain }@
@{ install }@
mkdir -p "$installed"
cp "$(command -v downwind)" "$installed/downwind.$$"
mv "$installed/downwind.$$" "$installed/downwind"
) fi
export PATH="$installed:$PATH"
@% endif %@
