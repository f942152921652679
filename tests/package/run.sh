#!/usr/bin/env bash
# Gets oclw in every documented way, outside the checkout, and builds and runs the first example.
#
#     tests/package/run.sh TARBALL VERSION
set -euo pipefail

checkout=$PWD
tarball=$(realpath "$1")
version=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset MAKEFLAGS
cd "$work"

tar xzf "$tarball"
release=$work/oclw-$version
mkdir user
cp "$release"/{tests/package/CMakeLists.txt,examples/saxpy.c} user

installers_agree() {
    make -C "$release" install DESTDIR="$work/by make" PREFIX=/opt/oclw
    cmake -S "$release" -B installer -DCMAKE_INSTALL_PREFIX=/opt/oclw
    DESTDIR=$work/by-cmake cmake --install installer
    diff -r "by make" by-cmake
}

with_pkg_config() {
    make -C "$release" install PREFIX="$work/prefix"
    flags=$(PKG_CONFIG_PATH=prefix/share/pkgconfig pkg-config --cflags --libs "oclw = $version")
    xargs cc user/saxpy.c -o saxpy <<<"$flags"
    ./saxpy
}

with_cmake() {
    rm -rf build
    cmake -S user -B build -Werror=dev -DOCLW_TARGET=oclw::oclw "$@"
    cmake --build build
    build/saxpy
}

as_on_other_systems() {
    cmake -S "$release/tests/systems" -B systems -Werror=dev
    cmake --build systems -j2
    ctest --test-dir systems --output-on-failure
}

check() { "$checkout/scripts/quietly.sh" "$1" bash -ec '"$@"' - "${@:2}"; }
export -f installers_agree with_pkg_config with_cmake as_on_other_systems
export work release version

check "make install and cmake --install agree" installers_agree
check "pkg-config" with_pkg_config
check "find_package, in a moved tree" \
    with_cmake -DCMAKE_PREFIX_PATH="$work/by make/opt/oclw" -DOCLW_VERSION="$version"
check "add_subdirectory, with oclw::dynamic" \
    with_cmake -DOCLW_FOLDER="$release" -DOCLW_TARGET=oclw::dynamic
check "FetchContent of the tarball" with_cmake -DOCLW_TARBALL="$tarball"
check "FetchContent of a git URL" \
    with_cmake -DOCLW_GIT="file://$checkout" -DOCLW_COMMIT="$(git -C "$checkout" rev-parse HEAD)"
check "the project of the Windows and macOS jobs" as_on_other_systems
