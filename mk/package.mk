# Installation and the release tarball. CMakeLists.txt installs the same files.

PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/.*OCLW_VERSION_STRING "\(.*\)"/\1/p' src/api.h)
ROOT = $(DESTDIR)$(PREFIX)
FILL = sed -e 's|@PROJECT_VERSION@|$(VERSION)|' -e 's|@CMAKE_INSTALL_PREFIX@|$(PREFIX)|'
PACKAGES_package := $(PACKAGES_opencl) g++ cmake git pkg-config

.PHONY: install dist test-package
install: oclw.h
	install -d "$(ROOT)/include" "$(ROOT)/share/pkgconfig" "$(ROOT)/share/cmake/oclw"
	install -m 644 oclw.h "$(ROOT)/include"
	install -m 644 packaging/oclw-config.cmake packaging/oclw-targets.cmake "$(ROOT)/share/cmake/oclw"
	$(FILL) packaging/oclw-config-version.cmake.in >"$(ROOT)/share/cmake/oclw/oclw-config-version.cmake"
	$(FILL) packaging/oclw.pc.in >"$(ROOT)/share/pkgconfig/oclw.pc"
	chmod 644 "$(ROOT)/share/cmake/oclw/oclw-config-version.cmake" "$(ROOT)/share/pkgconfig/oclw.pc"

# Of the last commit, so that nothing stray gets in.
dist: check-fresh
	git archive --prefix=oclw-$(VERSION)/ -o oclw-$(VERSION).tar.gz HEAD

test-package: dist need-package
	@$(ON_DRIVER) tests/package/run.sh oclw-$(VERSION).tar.gz $(VERSION)
