# oclw is one header and needs no building. These targets are for trying it and working on it.
#
#   make run                build and run the first example; `examples` runs them all
#   make test               the suite, under the strict layer; `build-tests` only builds
#   make oclw.h             pack src/ into the header; `check-fresh` tells whether it is up to date
#   make install, dist      with PREFIX and DESTDIR; the release tarball
#   make bench              speed, beside raw OpenCL
#   make report             check and time oclw on each of your devices, for a bug report
#   make test-drivers       the suite on every driver in DRIVERS
#   make test-exits         programs that exit in awkward ways, EXITS times each
#   make test-tutorial      follow docs/tutorial.md, and compare what it prints
#   make test-profiles      under the strict layer's imitations of GPU drivers
#   make test-offline       oclw's own OpenCL C through AMD's and Intel's compilers
#   make test-remote        on devices behind two local PoCL-Remote servers
#   make test-portability   other compilers, languages and configurations; `test-wine` for Windows
#   make test-package       pkg-config and CMake, from outside the checkout
#   make lint, analyze, format, check-docs, coverage, fuzz
#
#   BUILD=folder            for everything built; default: build
#   TESTS="memory ..."      only these of tests/test_*.c; FILTER="*slice*" picks tests by name
#   MODES="plain strict"    run the tests without the strict layer too, as CI does
#   DRIVER=name             see scripts/with-driver.sh; default: pocl
#   SANITIZE=list           address,undefined or thread
#   WERROR=1                warnings are errors
#   AUTO_INSTALL=0          print the command for missing packages instead of running it

BUILD ?= build
CFLAGS ?= -O1 -g
WARNINGS := -Wall -Wextra -pedantic -Wshadow $(if $(WERROR),-Werror)
SOURCES := $(filter-out %.cl.h,$(wildcard src/*.[ch] src/*/*.[ch] src/*/*/*.[ch] src/*/*.cl))
OPENCL := $(if $(filter Darwin,$(shell uname)),-framework OpenCL,-lOpenCL)
PACK := awk -f scripts/pack.awk src/oclw.h LICENSE

# Checks run on one known driver, and keep their caches out of the user's.
export CACHES ?= $(abspath $(BUILD))/caches
ON_DRIVER = OCLW_CACHE_DIR=$(CACHES)/oclw $(CURDIR)/scripts/with-driver.sh $(or $(DRIVER),pocl)

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:

oclw.h: $(SOURCES) LICENSE scripts/pack.awk
	$(PACK) >$@.$$$$ && mv $@.$$$$ $@ || { rm -f $@.$$$$; exit 1; }

.PHONY: check-fresh clean
check-fresh:
	@$(PACK) | cmp -s - oclw.h || { echo "oclw.h is stale: run 'make -B oclw.h'"; exit 1; }

clean:
	rm -rf $(BUILD)

# A target that depends on need-NAME gets the packages in PACKAGES_NAME installed.
PACKAGES_opencl := gcc libc6-dev opencl-c-headers ocl-icd-opencl-dev pocl-opencl-icd
need-%:
	@scripts/need.sh $(PACKAGES_$*)

# One that depends on conda-NAME gets that tool from conda-forge.
conda-%:
	@scripts/conda.sh install $*

include $(sort $(wildcard mk/*.mk))
