#!/usr/bin/env bash
# Runs a command of run-tests.sh on each driver in DRIVERS, and ends with a table for the docs.
#
#     DRIVERS="pocl rusticl" scripts/test-drivers.sh FOLDER [NAME...]
set -euo pipefail

table="| driver | passed | failed | skipped | seconds |"$'\n'"| --- | --- | --- | --- | --- |"
status=0
for driver in ${DRIVERS:?name the drivers}; do
    echo "-- $driver"
    start=$SECONDS
    DRIVER=$driver "$(dirname "$0")/run-tests.sh" "$@" || status=1
    read -r passed _ failed _ skipped _ <"$1/logs/${driver##*/}/summary"
    table+=$'\n'"| $driver | $passed | $failed | $skipped | $((SECONDS - start)) |"
done
printf '\n%s\n' "$table"
exit "$status"
