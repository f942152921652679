#!/usr/bin/env bash
# Installs those of the named Debian or Ubuntu packages that are missing, and says so first.
# With AUTO_INSTALL=0 it only prints the command, and on other systems only the names.
#
#     scripts/need.sh PACKAGE...
set -euo pipefail

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "If what follows fails, install your system's equivalents of these Debian packages: $*"
    exit
fi

# Parallel make jobs take turns, since apt allows only one installation at a time.
exec 9<"$0"
flock 9

missing=()
for package; do
    [[ $(dpkg-query -Wf '${db:Status-Abbrev}' "$package" 2>/dev/null) == *[ih]i* ]] ||
        missing+=("$package")
done
((${#missing[@]})) || exit 0

sudo=()
((EUID == 0)) || sudo=(sudo)
install=(apt-get install -y --no-install-recommends "${missing[@]}")

if [[ ${AUTO_INSTALL:-1} == 0 ]]; then
    echo "Packages are missing. To install them:"
    echo "   " "${sudo[@]}" apt-get update "&&" "${sudo[@]}" "${install[@]}"
    exit
fi
echo "Installing with apt-get (AUTO_INSTALL=0 only prints the command): ${missing[*]}"
"${sudo[@]}" apt-get update -qq || echo "apt-get update failed; trying the lists as they are"
"${sudo[@]}" env DEBIAN_FRONTEND=noninteractive "${install[@]}" -qq 9<&- >/dev/null
