#!/usr/bin/env bash
# Installs the committed tree twice, as a wheel and from a git URL, each into a clean virtualenv outside the checkout,
# and runs the demo with no bubblewrap on the PATH. It downloads dependencies, so it is no part of `make test`.
set -euo pipefail
python=${PYTHON:-python3}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git clone -q "$(dirname "$0")/.." "$work/clone"
cd "$work"

mkdir path home
for tool in git bash sh; do ln -s "$(command -v $tool)" path/; done
"$python" -m venv builder
builder/bin/pip -q wheel --no-deps --wheel-dir wheels ./clone

for source in wheels/*.whl "git+file://$work/clone"; do
  rm -rf venv
  "$python" -m venv venv
  venv/bin/pip -q install "$source"
  ramet() { env -i PATH="$work/path" HOME="$work/home" TMPDIR="$work" "$work/venv/bin/ramet" "$@"; }
  ramet doctor
  ramet demo
  echo "ok: $source, as $(id -un)"
done
