#!/usr/bin/env bash
# usage: sysroot.sh DIR
# Unpacks the arm64 builds of our libraries into DIR. It keeps apt's state to itself, so it needs
# no root and adds no architecture to the machine.
source "$(dirname "$0")/common.sh"

sysroot=$(realpath -m "${1:?name a directory}")
wanted=$(scripts/packages.sh --list sysroot)
[[ $(cat "$sysroot/packages.txt" 2>/dev/null) != "$wanted" ]] || exit 0
mapfile -t packages <<<"$wanted"

echo "Unpacking arm64 packages into $sysroot: ${packages[*]}"
state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
mkdir -p "$state/lists/partial" "$state/cache/archives/partial" "$sysroot"
touch "$state/status"
chmod a+rx "$state" # for the user that apt fetches the lists as
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Acquire::Languages=none
    -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state/cache")

cd "$state"
"${apt[@]}" update || echo "apt-get update failed; trying to download anyway" >&2
"${apt[@]}" download "${packages[@]}"
for archive in *.deb; do
    dpkg-deb --extract "$archive" "$sysroot"
done
# Debian 12 keeps a few libraries in /lib, behind links that would lead out of the sysroot.
[[ ! -d $sysroot/lib ]] || cp --archive "$sysroot/lib" "$sysroot/usr"
find "$sysroot/usr/lib" -lname '/lib/*' | while read -r link; do
    ln --symbolic --force --relative "$sysroot/usr$(readlink "$link")" "$link"
done
echo "$wanted" >"$sysroot/packages.txt"
