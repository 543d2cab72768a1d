# shellcheck shell=bash disable=SC2034
# Sourced by the other scripts: puts uv and each Python within reach.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Without bytecode, each process that imports Hamilton spends seconds compiling its libraries.
unset PYTHONDONTWRITEBYTECODE

read -ra PYTHONS <<<"${CI_PYTHONS:-3.11 3.12 3.13}"

[[ -x .uv/bin/uv ]] || python3 -m pip install -qU --target .uv uv
export PATH="$PWD/.uv/bin:$PATH"
# pyenv's shims refuse a version that is not selected, and uv would then try to download it.
if command -v pyenv >/dev/null; then
    for bin in "$(pyenv root)"/versions/3.1[123].*/bin; do PATH="$PATH:$bin"; done
fi

on_python() {
    UV_PYTHON=$1 UV_PROJECT_ENVIRONMENT=.venv-$1 UV_LOCKED=1 "${@:2}"
}
