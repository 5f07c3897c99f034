#!/bin/sh
# Fetches a workspace's crates. If its registry cannot be reached, what this machine already has is tried.
set -eu
settings="$HOME/.cargo/config.toml"
mkdir -p "$HOME/.cargo"
cp "$(dirname "$0")/cargo.toml" "$settings"

from_own_downloads() {
  [ -d @REGISTRY@/cache ] || return 1
  rm -rf "$HOME/.cargo/registry"
  mkdir "$HOME/.cargo/registry"
  ln -s @REGISTRY@/cache @REGISTRY@/index "$HOME/.cargo/registry"
  cargo fetch --offline
}

from_system_packages() {
  [ -d /usr/share/cargo/registry ] || return 1
  printf '[source]\ncrates-io.replace-with = "system"\nsystem.directory = "/usr/share/cargo/registry"\n' >"$settings"
  cargo fetch --offline
}

CARGO_NET_RETRY=1 cargo fetch || from_own_downloads || from_system_packages
