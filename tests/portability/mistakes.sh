#!/usr/bin/env bash
# Each mistake in C++ must give one error, of under 25 lines, that says what to do.
#
#     tests/portability/mistakes.sh COMPILER [FLAG...]
set -euo pipefail

compiler=("$@")

refused() {
    local output
    output=$("${compiler[@]}" -w -fsyntax-only "-DWRONG=$1" "$(dirname "$0")/layer.cpp" 2>&1) || true
    if (($(grep -c 'error:' <<<"$output") != 1 || $(wc -l <<<"$output") >= 25)) ||
        ! grep -q "$2" <<<"$output"; then
        printf '%s gives:\n%s\n' "$1" "$output"
        return 1
    fi
}

for argument in vector array smart text pointer; do
    refused "oclw_run(k, oclw_1d(1), owner, $argument, 2.0)" 'pass oclw::wrap'
done
refused 'oclw_run(k, vector.size(), owner)' 'pass oclw_1d'
refused 'oclw::wrap(nullptr, std::vector<float>(4))' 'pass oclw::from_copy'
refused 'oclw_buffer_free(owner)' 'reset_instead'
refused 'oclw::buffer<std::string> texts' 'holds numbers'
for argument in bits smart pointer; do
    refused "oclw::wrap(nullptr, $argument)" 'a pointer and a count'
    refused "oclw::from_copy(nullptr, $argument)" 'a pointer and a count'
done
