# `make test-exits [EXITS=500] [DRIVER=name]` ends that many processes at random moments.

EXITS ?= 500
EXITS_CC = $(CC) -std=gnu11 -pthread $(WARNINGS) $(CPPFLAGS) $(TEST_CFLAGS)

.PHONY: test-exits
test-exits: $(OUT)/exits $(OUT)/exits.so
	@caches=$$(mktemp -d); trap 'rm -rf "$$caches"' EXIT; \
	    CACHES=$$caches scripts/with-driver.sh $(or $(DRIVER),pocl) $(OUT)/exits $(EXITS)

$(OUT)/test_exit: | $(OUT)/exits $(OUT)/exits.so

$(OUT)/exits: tests/exits/exits.c $(SOURCES) | need-test
	@mkdir -p $(@D)
	@$(EXITS_CC) $< $(OPENCL) -ldl -lm -o $@

$(OUT)/exits.so: tests/exits/exits.c $(SOURCES) | need-test
	@mkdir -p $(@D)
	@$(EXITS_CC) -DPLUGIN -shared -fPIC $< $(OPENCL) -ldl -lm -o $@
