#!/usr/bin/env bash
# Installs PJRT's header and OpenXLA's CPU plugin in $BUILD/pjrt, where the next build finds them.
# Debian has neither, so they come from PyPI.
source "$(dirname "$0")/common.sh"

package=$(grep -o 'xla-cpu-pjrt==[0-9.]*' pyproject.toml)
prefix=$BUILD/pjrt
[[ $(cat "$prefix/packages.txt" 2>/dev/null) != "$package" ]] || exit 0

echo "Installing $package in $prefix"
rm -rf "$prefix"
install_wheels "$prefix/wheel" "$package"
mv "$prefix"/wheel/xla_plugins/xla_cpu_pjrt/{include,xla_cpu_pjrt.so} "$prefix"
rm -rf "$prefix/wheel"
echo "$package" >"$prefix/packages.txt"
