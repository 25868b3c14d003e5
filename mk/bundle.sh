#!/bin/sh
# Copies the shared libraries that PROGRAM needs into LIB_DIR, and their licences into LICENSE_DIR.
# The C library stays behind: it must match the machine's loader.
set -eu
program=$1 libraries=$2 licenses=$3
mkdir -p "$libraries" "$licenses"

ldd "$program" | awk '$2 == "=>" && $3 ~ /^\// { print $1, $3 }' | while read -r name path; do
    case $name in
    libc.so* | libm.so* | libmvec.so* | libdl.so* | libpthread.so* | librt.so* | ld-* | /*) continue ;;
    esac
    real=$(readlink -f "$path")
    install -m 644 "$real" "$libraries/$name"
    package=$(dpkg-query -S "*${real#/usr}" 2>/dev/null | sed -n '1s/[:,].*//p')
    if [ -f "/usr/share/doc/$package/copyright" ]; then
        cp "/usr/share/doc/$package/copyright" "$licenses/$package"
    fi
done
