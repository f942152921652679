#!/usr/bin/env bash
# Compiles the OpenCL C that oclw generates or ships with a GPU maker's own compiler, with no GPU.
# The tests run under the strict layer's profile for that GPU, which keeps every source that builds.
#
#     scripts/compile-offline.sh amd|intel-arc FOLDER NAME...
#
# FOLDER and the names are as for run-tests.sh.
set -euo pipefail

here=$(dirname "$0")
profile=${1:?name a profile, a folder and tests}
sources=$(realpath -m "$2/offline/$profile")
rm -rf "$sources"
mkdir -p "$sources"

# Writes $1.out, which is in the GPU's own instructions.
compile() {
    local options libraries=(/usr/lib/*/amdgcn/bitcode)
    read -ra options <"$1.options" || true
    case $profile in
    amd)
        "${AMD_CLANG:-clang-15}" -x cl -cl-std=CL1.2 -O3 -target amdgcn-amd-amdhsa -mcpu=gfx1030 \
            "--rocm-device-lib-path=${libraries[0]}" "${options[@]}" -c "$1.cl" -o "$1.out"
        ;;
    intel-arc)
        ocloc compile -device dg2 -options "${options[*]}" -file "$1.cl" -out_dir "${1%/*}" \
            -output "${1##*/}.out" -output_no_suffix
        ;;
    *) echo "there is no compiler for $profile" && return 1 ;;
    esac
}

# The type probe's answers are the lengths of arrays in its parameters' type names.
keeps_answers() { ! grep -q oclw__probe_ "$1.cl" || grep -aq 'char\[[0-9][0-9]*\]\*' "$1.out"; }

STRICT_SOURCES=$sources MODES=$profile "$here/run-tests.sh" "${@:2}" >"$sources/tests.log" ||
    { cat "$sources/tests.log" && exit 1; }

count=0 failures=0
for source in "$sources"/*.cl; do
    grep -qi oclw_ "$source" || continue # It is only the test's own.
    name=${source%.cl}
    count=$((count + 1))
    if ! compile "$name" >"$name.log" 2>&1 || ! keeps_answers "$name"; then
        echo "FAIL $source" && cut -c1-200 "$name.log" | head -n 20
        failures=$((failures + 1))
    fi
done
echo "$profile: $((count - failures)) of $count sources compile"
((count && !failures))
