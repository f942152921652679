#!/usr/bin/env bash
# Follows a tutorial in an empty folder that has oclw.h.
#
#     run-tutorial.sh FILE.md
#
# A block whose fence names a file, as in "```c main.c", is saved under that name. In a "console"
# block, each line that starts with "$ " is run, and every other line must be in the output of the
# last one. There, "..." stands for any text, and a number with a decimal point for any number.
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp oclw.h "$work"
exec 3<"$1"
cd "$work"

normal() { sed -E 's/[0-9]+\.[0-9]+/#/g; s/ +/ /g; s/^ //'; }

passed=0 failed=0 block='' output=''
while IFS= read -r line <&3; do
    if [[ $line == '```'* ]]; then
        read -r block file <<<"${line:3}"
    elif [[ -n $block && -n $file ]]; then
        printf '%s\n' "$line" >>"$file"
    elif [[ $block == console && $line == '$ '* ]]; then
        output=$(bash -c "${line:2}" 2>&1 | normal) || true
    elif [[ $block == console ]]; then
        pattern=$(normal <<<"$line" | sed -E 's/[][*?\\]/\\&/g; s/\.\.\./*/g')
        # shellcheck disable=SC2053
        if [[ $'\n'$output$'\n' == *$'\n'$pattern$'\n'* ]]; then
            ((++passed))
        else
            ((++failed))
            printf 'expected: %s\nin:\n%s\n' "$line" "$output"
        fi
    fi
done
echo "tutorial: $passed passed, $failed failed"
((passed > 0 && failed == 0))
