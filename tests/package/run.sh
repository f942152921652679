#!/usr/bin/env bash
# Gets oclw in every documented way, outside the checkout, and builds and runs an example.
#
#     tests/package/run.sh TARBALL VERSION
set -euo pipefail

checkout=$PWD
tarball=$(realpath "$1")
version=$2
commit=$(git rev-parse HEAD)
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

manual_block() {
    awk -v n="$1" '/^```/ { inside = /cmake/ && ++seen == n; next } inside' \
        "$release/docs/portability.md"
}

# The manual's project in one language, getting oclw as its first, second or third block says.
as_the_manual_says() {
    local language=$1 block=$2 app=app.c example=saxpy.c
    [[ $language == C ]] || app=app.cpp example=scores.cpp
    rm -rf app && mkdir app && ln -s "$release" app/oclw
    grep -v OCLW_IMPLEMENTATION "$release/examples/$example" >"app/$app"
    manual_block "$block" | sed "s|<url>|file://$checkout|; s|<commit>|$commit|" >route
    local edits=(-e "s/LANGUAGES C/LANGUAGES $language/" -e "s/app\.c/$app/")
    ((block == 1)) || edits+=(-e '/find_package/r route' -e '/find_package/d')
    manual_block 1 | sed "${edits[@]}" >app/CMakeLists.txt
    cmake -S app -B app/build -Werror=dev -DCMAKE_PREFIX_PATH="$work/prefix"
    cmake --build app/build
    app/build/app
}

as_on_other_systems() {
    cmake -S "$release/tests/systems" -B systems -Werror=dev
    cmake --build systems -j2
    ctest --test-dir systems --output-on-failure
}

check() { "$checkout/scripts/quietly.sh" "$1" bash -ec '"$@"' - "${@:2}"; }
export -f installers_agree with_pkg_config with_cmake manual_block as_the_manual_says \
    as_on_other_systems
export work release version checkout commit

check "make install and cmake --install agree" installers_agree
check "pkg-config" with_pkg_config
check "find_package, in a moved tree" \
    with_cmake -DCMAKE_PREFIX_PATH="$work/by make/opt/oclw" -DOCLW_VERSION="$version"
check "add_subdirectory, with oclw::dynamic" \
    with_cmake -DOCLW_FOLDER="$release" -DOCLW_TARGET=oclw::dynamic
check "FetchContent of the tarball" with_cmake -DOCLW_TARBALL="$tarball"
for language in C CXX; do
    check "the manual's find_package, in $language" as_the_manual_says "$language" 1
    check "the manual's add_subdirectory, in $language" as_the_manual_says "$language" 2
    check "the manual's FetchContent, in $language" as_the_manual_says "$language" 3
done
check "the project of the Windows and macOS jobs" as_on_other_systems
