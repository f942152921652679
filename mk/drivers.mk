# The suite on other drivers, real and imitated, from the same executables.

DRIVERS ?= pocl oclgrind rusticl pocl5 pocl6 pocl7 intel
PACKAGES_oclgrind := oclgrind
PACKAGES_rusticl := mesa-opencl-icd
PACKAGES_drivers = $(foreach driver,$(DRIVERS),$(PACKAGES_$(driver)))
PACKAGES_remote := iproute2 util-linux

PACKAGES_offline := clang-15 rocm-device-libs intel-opencl-icd

PROFILES ?= amd intel-integrated intel-arc apple clvk openclon12 intel-beside-openclon12
PROFILED_TESTS := memory slices failures check model launch arguments offsets algorithm_commands
# Between them, these make oclw build every kind of OpenCL C that it generates or ships.
OFFLINE_TESTS := arguments tailor offsets algorithms algorithm_segments algorithm_expressions

.PHONY: test-drivers test-remote test-profiles test-offline
test-drivers: build-tests need-drivers
	@scripts/conda.sh install $(DRIVERS)
	@DRIVERS="$(DRIVERS)" scripts/test-drivers.sh $(OUT) $(SUITE)

# Plain, since the point is memory that is separate without the layer's help.
test-remote: need-remote
	@scripts/conda.sh install remote
	@$(MAKE) test DRIVER=remote MODES=plain TESTS="partition memory"

test-profiles:
	@$(MAKE) test TESTS="$(PROFILED_TESTS)" MODES="$(PROFILES)"

# One after the other, as the runs share a folder of logs.
test-offline: need-offline
	@$(MAKE) build-tests TESTS="$(OFFLINE_TESTS)"
	@scripts/compile-offline.sh amd $(OUT) $(OFFLINE_TESTS)
	@scripts/compile-offline.sh intel-arc $(OUT) $(OFFLINE_TESTS)
