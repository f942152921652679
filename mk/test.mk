# The cmocka suite. Each set of instruments has its own folder, and all share the drivers' caches.

comma := ,
PACKAGES_test := $(PACKAGES_opencl) libcmocka-dev
TESTS ?= $(patsubst tests/test_%.c,%,$(wildcard tests/test_*.c))
SUITE := $(if $(filter file,$(origin TESTS)),--unnamed) $(TESTS)
SELF_CONTAINED := scanner layer
# These hold the implementation themselves, to call its private functions.
INTERNAL := $(patsubst tests/test_%.c,%,$(shell grep -l '^.define OCLW_IMPLEMENTATION' tests/test_*.c))
OUT := $(BUILD)/$(or $(subst $(comma),-,$(SANITIZE)),tests)
INSTRUMENTS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
INSTRUMENTS += $(if $(COVERAGE),--coverage -fprofile-update=atomic)
# Unless CFLAGS is given, tests are not optimised: that would take longer than it saves.
TEST_CFLAGS = $(if $(filter file,$(origin CFLAGS)),-O0 -g,$(CFLAGS))
TEST_CC = $(CC) -std=gnu11 -pthread $(WARNINGS) $(INSTRUMENTS) $(CPPFLAGS) $(TEST_CFLAGS)

.PHONY: test build-tests
test:
	@$(MAKE) -s $(if $(filter -j%,$(MAKEFLAGS)),,-j$(or $(JOBS),$$(nproc))) build-tests
	@MODES="$(or $(MODES),strict)" scripts/run-tests.sh $(OUT) $(SUITE)

build-tests: $(TESTS:%=$(OUT)/test_%) $(OUT)/libstrict.so

$(OUT)/%.o: tests/%.c | need-test
	@mkdir -p $(@D)
	@echo "cc $<"
	@$(TEST_CC) $(OBJECT_FLAGS) -MMD -MP -c $< -o $@

$(OUT)/implementation.o: OBJECT_FLAGS := -std=c11
$(OUT)/layer/%.o: OBJECT_FLAGS := -fPIC -fvisibility=hidden

$(OUT)/libstrict.so: $(patsubst tests/%.c,$(OUT)/%.o,$(wildcard tests/layer/*.c))
	@$(TEST_CC) -shared $^ $(LDFLAGS) -o $@

$(patsubst %,$(OUT)/test_%,$(filter-out $(SELF_CONTAINED),$(TESTS))): $(OUT)/support.o
$(patsubst %,$(OUT)/test_%,$(filter-out $(SELF_CONTAINED) $(INTERNAL),$(TESTS))): \
    $(OUT)/implementation.o

# This test makes up the time, and how long the driver's waits take.
$(OUT)/test_waits: WRAPPED := clock_gettime nanosleep clGetEventInfo clFinish clWaitForEvents \
    clEnqueueReadBuffer

$(TESTS:%=$(OUT)/test_%): %: %.o
	@$(TEST_CC) $^ $(WRAPPED:%=-Wl,--wrap=%) $(LDFLAGS) -lcmocka -lOpenCL -ldl -lm -o $@

-include $(wildcard $(OUT)/*.d $(OUT)/layer/*.d)
