#!/bin/sh
# Installs the missing Debian packages of some groups in requirements/debian.txt.
# Usage: install_packages.sh GROUP...
set -eu

wanted=$(for group in "$@"; do sed -n "s/^$group //p" "$(dirname "$0")/../requirements/debian.txt"; done)
if ! command -v apt-get >/dev/null; then
  echo "This is not Debian, so nothing is installed. Needed are the counterparts of:" $wanted >&2
  exit 0
fi

missing=
for package in $wanted; do
  dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing$missing"
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
$sudo apt-get update -q
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends $missing
