#!/bin/sh
# A step for CI that fails when a model needs over 5% more memory than its committed plan says.
# It needs no GPU. To accept a change, delete the plan, run this, and commit the new one.
#
#     memory_gate.sh MODEL BASELINE.json [OPTION...]
set -eu
[ $# -ge 2 ] || { echo "usage: memory_gate.sh MODEL BASELINE.json [OPTION...]" >&2; exit 2; }
model=$1 baseline=$2
shift 2

current=$(mktemp)
trap 'rm -f "$current"' EXIT
foldplan plan "$model" --quiet --json "$current" "$@"

if [ -f "$baseline" ]; then
    foldplan diff "$baseline" "$current" --fail-above 5%
else
    cat "$current" >"$baseline"
    echo "There was no $baseline, so this plan is now the baseline."
fi
