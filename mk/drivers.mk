# The suite on other drivers, from the same executables.

DRIVERS ?= pocl oclgrind rusticl pocl5 pocl6 pocl7 intel
PACKAGES_oclgrind := oclgrind
PACKAGES_rusticl := mesa-opencl-icd
PACKAGES_drivers = $(foreach driver,$(DRIVERS),$(PACKAGES_$(driver)))
PACKAGES_remote := iproute2 util-linux

.PHONY: test-drivers test-remote
test-drivers: build-tests need-drivers
	@scripts/conda.sh install $(DRIVERS)
	@DRIVERS="$(DRIVERS)" scripts/test-drivers.sh $(OUT) $(TESTS)

# Plain, since the point is memory that is separate without the layer's help.
test-remote: need-remote
	@scripts/conda.sh install remote
	@$(MAKE) test DRIVER=remote MODES=plain TESTS="partition memory"
