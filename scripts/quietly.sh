#!/usr/bin/env bash
# Runs a command and prints one line for it, with its output only if it fails.
#
#     scripts/quietly.sh TITLE COMMAND [ARGUMENT...]
set -euo pipefail

if output=$("${@:2}" 2>&1); then
    echo "ok   $1"
else
    printf 'FAIL %s\n%s\n' "$1" "$output"
    exit 1
fi
