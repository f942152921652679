#!/usr/bin/env bash
# What comes from conda-forge: the drivers pocl5, pocl6, pocl7, intel and remote, and the tools zig
# and actionlint.
#
#     scripts/conda.sh install NAME...   installs those that are missing; ignores other names
#     scripts/conda.sh path NAME         prints its folder
#
# They take about 500 MB each, in DRIVERS_DIR: by default, oclw-drivers in the user's cache folder.
set -euo pipefail

root=${DRIVERS_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/oclw-drivers}

install() {
    local folder=$root/$1
    shift
    local create=(micromamba create -y -q -p "$folder" --override-channels -c conda-forge "$@")
    if [[ -x $folder/bin/${folder##*/} ]] || compgen -G "$folder/etc/OpenCL/vendors/*.icd" >/dev/null; then
        return
    elif ! command -v micromamba >/dev/null; then
        echo "$* comes from conda-forge, through micromamba, which is not on the PATH." >&2
        echo "It is one executable: see 'Micromamba Installation' in the Mamba manual, or run" >&2
        echo "'conda install -c conda-forge micromamba' or 'brew install micromamba'." >&2
        exit 1
    elif [[ ${AUTO_INSTALL:-1} == 0 ]]; then
        echo "$* is missing. To install it: ${create[*]}"
    else
        echo "Installing from conda-forge into $folder (AUTO_INSTALL=0 only prints the command): $*"
        "${create[@]}"
    fi
}

if [[ ${1:?install or path} == path ]]; then
    echo "$root/$2"
    exit
fi
for driver in "${@:2}"; do
    case $driver in
    pocl5) install pocl5 pocl-cpu=5.0 ;;
    pocl6) install pocl6 pocl-cpu=6.0 ;;
    pocl7) install pocl7 pocl-cpu=7.1 ;;
    intel) install intel intel-opencl-rt ;;
    remote) install remote pocl-remote=6.0 pocl-cpu=6.0 ;;
    zig) install zig zig=0.13 ;;
    actionlint) install actionlint actionlint ;;
    esac
done
