#!/bin/sh
# Usage: install-python.sh LOCK FOLDER. Makes a virtual environment with exactly the lock's packages.
# CA_BUNDLE and INDEX_URL, where set, are for networks that need them.
set -eu
if [ -s "${CA_BUNDLE:-}" ]; then export SSL_CERT_FILE="$CA_BUNDLE" PIP_CERT="$CA_BUNDLE"; fi
if [ -n "${INDEX_URL:-}" ]; then export UV_DEFAULT_INDEX="$INDEX_URL" PIP_INDEX_URL="$INDEX_URL"; fi
export UV_HTTP_TIMEOUT="${UV_HTTP_TIMEOUT:-300}"

tools=$(mktemp -d)
trap 'rm -rf "$tools"' EXIT
python3 -m venv "$tools"
"$tools/bin/pip" install -q --disable-pip-version-check --no-cache-dir --require-hashes \
    -r "$(dirname "$0")/requirements.txt"
"$tools/bin/uv" venv -q --clear --python "$(command -v python3)" "$2"
# Without bytecode, importing a framework takes twice as long, in every run.
"$tools/bin/uv" pip sync --no-cache --compile-bytecode --require-hashes --python "$2" "$1"
