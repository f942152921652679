#!/usr/bin/env bash
# Compiles every ```c block of the named Markdown files, with tests/docs_prelude.h in front.
#
# A block is either what may stand in a file (functions, a whole program), or statements, which
# are put into a function that returns an int. Either may use the variables of the prelude without
# declaring them. Tag kernels as ```opencl, and what is not meant to compile as ```text.
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

awk -v work="$work" '
    /^ *```/ && block { close(block); block = ""; next }
    block { print > block }
    /^ *```c *$/ {
        block = sprintf("%s/%04d.c", work, ++count)
        printf "#line %d \"%s\"\n", FNR + 1, FILENAME > block
    }' "$@"

compile() {
    "${CC:-cc}" -std=c11 -pedantic-errors -Wall -Wno-unused -Wno-return-type -Werror -fsyntax-only \
        -I. -include tests/docs_prelude.h -xc - 2>&1
}

shopt -s nullglob
passed=0 failed=0
for block in "$work"/*.c; do
    if as_file=$(compile <"$block") ||
        as_body=$({ echo "int body(void) {" && cat "$block" && echo "}"; } | compile); then
        ((++passed))
    else
        ((++failed))
        # The reading with fewer complaints is the one that was meant.
        if ((${#as_file} < ${#as_body})); then echo "$as_file"; else echo "$as_body"; fi
    fi
done
echo "docs: $passed passed, $failed failed"
((failed == 0))
