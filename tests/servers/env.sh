# Sourced by tests/run and .ci/run, so that they share one cache and one build.

export LAKEWAY_CACHE="${LAKEWAY_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/lakeway}"
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$LAKEWAY_CACHE/target}"

if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 14))' 2>/dev/null; then
    echo "error: the tests need Python 3.14 or newer, as python3 on PATH" >&2
    exit 1
fi
