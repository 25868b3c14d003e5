#!/bin/sh
# Installs those of the given Debian or Ubuntu packages that are missing, saying so first.
# COMMAND=PACKAGE counts as present wherever the command came from.
set -eu

if ! command -v apt-get >/dev/null; then
    echo "This system has no apt, so nothing is installed. The Debian packages needed are: $*"
    exit 0
fi

missing=
for want in "$@"; do
    case $want in
    *=*) command -v "${want%=*}" >/dev/null && continue ;;
    *) dpkg-query -W -f '${db:Status-Status}\n' "$want" 2>/dev/null | grep -qx installed && continue ;;
    esac
    missing="$missing ${want#*=}"
done
[ -n "$missing" ] || exit 0

sudo=
if [ "$(id -u)" != 0 ]; then
    sudo=sudo
    if ! command -v sudo >/dev/null; then
        echo "Packages are missing. As root, run: apt-get install$missing" >&2
        exit 1
    fi
fi
echo "Installing with ${sudo:+sudo }apt-get:$missing"
$sudo apt-get -qq update || echo "The package lists could not all be updated; trying with them as they are."
# A new machine is often still installing its updates, so wait for those.
# shellcheck disable=SC2086
$sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600 install -y \
    --no-install-recommends $missing
