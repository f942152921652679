# The checks themselves are in tests/portability/Makefile.

PACKAGES_mingw := $(PACKAGES_opencl) gcc-mingw-w64-x86-64-win32
PACKAGES_wine := $(PACKAGES_mingw) wine wine64
PACKAGES_portability := $(PACKAGES_mingw) g++-mingw-w64-x86-64-win32 g++ clang opencl-clhpp-headers \
    gcc-i686-linux-gnu libc6-dev-i386-cross gcc-aarch64-linux-gnu libc6-dev-arm64-cross
STEPS_portability = $(or $(STEPS),all)
STEPS_wine := wine

.PHONY: test-portability test-wine
test-portability: conda-zig
test-portability test-wine: test-%: oclw.h need-%
	@rm -rf $(BUILD)/$* && mkdir -p $(BUILD)/$*
	@$(ON_DRIVER) $(MAKE) -k -C $(BUILD)/$* -f $(CURDIR)/tests/portability/Makefile $(STEPS_$*)
