name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    container:
      # The release whose drivers and clang-format the project is checked against.
      image: debian:12
      # The remote test makes namespaces.
      options: --cap-add SYS_ADMIN --security-opt apparmor=unconfined
    steps:
      - run: apt-get update && apt-get install -y bzip2 ca-certificates curl git make
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: git config --global --add safe.directory '*'
      - run: .ci/run

  # The runners of the next two jobs may have no OpenCL device. tests/systems says what runs then.
  windows:
    runs-on: windows-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: vcpkg install opencl:x64-windows
      - run: >-
          cmake -S tests/systems -B build
          "-DCMAKE_TOOLCHAIN_FILE=$env:VCPKG_INSTALLATION_ROOT/scripts/buildsystems/vcpkg.cmake"
      - run: cmake --build build --config Release
      - run: ctest --test-dir build -C Release --output-on-failure

  macos:
    runs-on: macos-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: cmake -S tests/systems -B build
      - run: cmake --build build
      - run: ctest --test-dir build --output-on-failure
