#!/bin/sh
set -e
lists=$(dirname "$0")
PATH=$lists:$PATH
export UV_PROJECT_ENVIRONMENT="$PWD/.venv" UV_LINK_MODE=copy UV_NO_PROGRESS=1 UV_SYSTEM_CERTS=1
[ -z "$PIP_CERT" ] || export SSL_CERT_FILE="${SSL_CERT_FILE:-$PIP_CERT}"

# uv reads none of pip's settings. As the user's own settings for uv, they yield to those of the project.
settings=$HOME/.config/uv/uv.toml
mkdir -p "$(dirname "$settings")"
{
  [ -z "$PIP_INDEX_URL" ] || printf 'index-url = "%s"\n' "$PIP_INDEX_URL"
  for url in $PIP_EXTRA_INDEX_URL; do printf '[[index]]\nurl = "%s"\n' "$url"; done
} >"$settings"

use_uv() {
  uv cache dir >/dev/null 2>&1 && return
  (cd / && uv pip install --quiet --target "$TMPDIR/uv" "$1")
  PATH=$TMPDIR/uv/bin:$PATH
  hash -r
}

