#!/usr/bin/env bash
# Compiles every ```c and ```cpp block of the named Markdown files, after tests/docs_prelude.h.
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
    /^ *```c(pp)? *$/ {
        block = sprintf("%s/%04d.%s", work, ++count, /cpp/ ? "cpp" : "c")
        printf "#line %d \"%s\"\n", FNR + 1, FILENAME > block
    }' "$@"

compile() {
    local compiler=("${CC:-cc}" -xc -std=c11)
    [[ $block == *.c ]] || compiler=("${CXX:-c++}" -xc++ -std=c++11 -Wextra)
    "${compiler[@]}" -pedantic-errors -Wall -Wno-unused -Wno-return-type -Werror -fsyntax-only \
        -I. -include tests/docs_prelude.h - 2>&1
}

shopt -s nullglob
passed=0 failed=0
for block in "$work"/*; do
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
