if ! [[ ${TELOS_SOURCE:-} =~ ^(.+)@([0-9a-f]{40})$ ]]; then
  echo "Set the CI variable TELOS_SOURCE to URL@COMMIT: a git repository of telos that you trust, and a full commit id." >&2
  exit 3
fi
git init --quiet telos-source
git -C telos-source fetch --quiet --depth 1 -- "${BASH_REMATCH[1]}" "${BASH_REMATCH[2]}"
git -C telos-source checkout --quiet --detach FETCH_HEAD
