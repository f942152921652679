#!/usr/bin/env bash
# Runs test executables that are already built, each plain and under the strict layer.
#
#     scripts/run-tests.sh FOLDER [--unnamed] [NAME...]
#
# FOLDER holds test_NAME and libstrict.so; with no names, all of its tests run. Variables:
#     DRIVER    as for with-driver.sh; default: pocl
#     MODES     default: "plain strict"; any other is a profile of the strict layer, such as amd
#     FILTER    only the tests whose names match this pattern, such as "*slice*"
#     SKIP      leaves out those that match this one; the fault sweeps are "faults_*"
#     JOBS      executables at a time; default: the number of cores
#     TIMEOUT   seconds for each; default: 300
#     CACHES    where the drivers keep compiled kernels; default: FOLDER/caches
# A run in which every test skips fails, unless they were asked for by NAME or FILTER. With
# --unnamed, the names are only the Makefile's list of all tests.
# Each run's output is kept in FOLDER/logs/DRIVER/.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
folder=$(cd "${1:?name the folder with the test executables}" && pwd)
shift
driver=${DRIVER:-pocl}
logs=$folder/logs/${driver##*/}

export OCLW_TEST_FILTER=${FILTER:-${OCLW_TEST_FILTER:-}}
export OCLW_TEST_SKIP=${SKIP:-}
export CACHES=${CACHES:-$folder/caches}
export UBSAN_OPTIONS=print_stacktrace=1:${UBSAN_OPTIONS:-}
# Older sanitizers misjudge the size of a driver's thread-local block now and then, and crash on it
# in the leak check: https://github.com/google/sanitizers/issues/1322
export ASAN_OPTIONS=allocator_may_return_null=1:intercept_tls_get_addr=0:${ASAN_OPTIONS:-}
export LSAN_OPTIONS=suppressions=$here/leaks.supp:print_suppressions=0:${LSAN_OPTIONS:-}
export TSAN_OPTIONS=ignore_noninstrumented_modules=1:${TSAN_OPTIONS:-}
unset OPENCL_LAYERS STRICT_PROFILE CMOCKA_MESSAGE_OUTPUT OCLW_{ADAPT,DEVICE,CHECK,PROFILE,TRACE,CACHE,IGNORE_BLOCKLIST}

run() {
    local name=$1 mode=$2 log=$logs/$1.$2.log start=$SECONDS status=0 scratch layer=()
    [[ $mode == plain ]] || layer=("OPENCL_LAYERS=$folder/libstrict.so")
    [[ $mode == plain || $mode == strict ]] || layer+=("STRICT_PROFILE=$mode")
    scratch=$(mktemp -d)
    TMPDIR=$scratch OCLW_CACHE_DIR=$scratch/cache \
        timeout -k 5 "${TIMEOUT:-300}" "$here/with-driver.sh" "$driver" \
        env "${layer[@]}" "$folder/test_$name" >"$log" 2>&1 </dev/null || status=$?
    rm -rf "$scratch"
    awk -f "$here/report.awk" -v title="$name ($mode)" -v status="$status" \
        -v seconds=$((SECONDS - start)) -v totals="$logs/totals" "$log"
}

all=()
for path in "$folder"/test_*; do
    [[ ! -x $path ]] || all+=("${path##*/test_}")
done
named=$#
if [[ ${1:-} == --unnamed ]]; then
    named=0
    shift
fi
[[ ! $OCLW_TEST_FILTER ]] || named=1
(($#)) || set -- "${all[@]}"

rm -rf "$logs"
mkdir -p "$logs"
: >"$logs/totals"
trap 'pkill -P "$(jobs -p | paste -sd,)"; exit 130' INT TERM # timeout passes it on
# One mode after the other, so that the second finds its kernels compiled.
for mode in ${MODES:-plain strict}; do
    for name; do
        while (($(jobs -rp | wc -l) >= ${JOBS:-$(nproc)})); do wait -n || true; done
        run "$name" "$mode" &
    done
done
wait

awk -v named="$named" '{ passed += $1; failed += $2; skipped += $3 }
     END { printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped
           exit failed || !(passed || (skipped && named)) }' "$logs/totals" | tee "$logs/summary"
