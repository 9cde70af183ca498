# shellcheck shell=bash
# Shared by the scripts beside it. Tools and build output stay outside the checkout.

ALP_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
ALP_DEV=${XDG_CACHE_HOME:-$HOME/.cache}/alp-dev
export ALP_ROOT ALP_DEV CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$ALP_DEV/target}

say() {
  echo "==> $*" >&2
}

# Takes pairs of a test and a Debian package, and installs each package whose test fails.
need_packages() {
  local missing=() as_root=()
  while (($#)); do
    eval "$1" >/dev/null 2>&1 || missing+=("$2")
    shift 2
  done
  ((${#missing[@]})) || return 0
  if ! command -v apt-get >/dev/null; then
    say "Install what Debian calls ${missing[*]}, then run this again."
    return 1
  fi
  say "Installing with apt-get: ${missing[*]}"
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}" >/dev/null
}

need_build_tools() {
  need_packages 'command -v bwrap' bubblewrap 'command -v git' git 'command -v cc' build-essential
  command -v cargo >/dev/null && return
  say "Install Rust 1.95 or later (see rustup.rs), then run this again."
  return 1
}
