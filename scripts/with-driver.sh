#!/usr/bin/env bash
# Runs a command so that it sees only the named OpenCL drivers.
#
#     scripts/with-driver.sh DRIVER[+DRIVER...] COMMAND [ARGUMENT...]
#
# A driver is pocl, oclgrind, rusticl, nvidia, pocl5, pocl6, pocl7, intel, remote, the path of an
# .icd file, or system for all that are installed. `make test-drivers` and `make test-remote`
# install them.
# If CACHES names a folder, the drivers keep their compiled kernels there.
set -euo pipefail

here=$(dirname "$0")
drivers=${1:?name a driver and a command}
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The first OpenCL loader that supports layers. CUDA's own does not, and ignores OCL_ICD_VENDORS.
find_loader() {
    local folder
    for folder in ${LD_LIBRARY_PATH:+${LD_LIBRARY_PATH//:/ }} "/usr/lib/$(uname -m)-linux-gnu" \
        /usr/lib64 /usr/lib /usr/local/lib; do
        if grep -qs OPENCL_LAYERS "$folder/libOpenCL.so.1"; then
            realpath "$folder/libOpenCL.so.1"
            return
        fi
    done
    echo "$0: no OpenCL loader supports layers; install ocl-icd 2.3 or newer" >&2
    return 1
}

conda_icd() { cat "$("$here/conda.sh" path "$1")"/etc/OpenCL/vendors/*.icd; }

# Sets the driver's variables and prints the name of its library.
select_driver() {
    case $1 in
    pocl) cat /etc/OpenCL/vendors/pocl.icd ;;
    pocl[567] | intel | remote) conda_icd "$1" ;;
    nvidia) echo libnvidia-opencl.so.1 ;;
    rusticl)
        export RUSTICL_ENABLE=llvmpipe
        echo libRusticlOpenCL.so.1
        ;;
    oclgrind)
        export OCLGRIND_CHECK_API=1 OCLGRIND_DATA_RACES=1
        find /usr/lib /usr/local/lib -maxdepth 3 -name liboclgrind-rt-icd.so -print -quit | grep .
        ;;
    *.icd) cat "$1" ;;
    *) return 1 ;;
    esac
}

loader=$(find_loader)
ln -s "$loader" "$work/libOpenCL.so.1"
export LD_LIBRARY_PATH=$work${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export POCL_DEVICES=${POCL_DEVICES:-pthread pthread}

if [[ ${CACHES:-} ]]; then
    cache=$(realpath -m "$CACHES/${drivers##*/}")
    mkdir -p "$cache"
    export POCL_CACHE_DIR=$cache MESA_SHADER_CACHE_DIR=$cache CUDA_CACHE_PATH=$cache
fi

if [[ $drivers != system ]]; then
    export OCL_ICD_VENDORS=$work
    for driver in ${drivers//+/ }; do
        select_driver "$driver" >"$work/${driver##*/}.icd" ||
            { echo "$0: the driver '$driver' is unknown or not installed" >&2 && exit 2; }
    done
fi

[[ $drivers != remote ]] || set -- "$here/with-servers.sh" "$@"
"$@"
