# The examples, built as a user would: one file each, against the packed header.

MARKOV_STEPS := markov-0 markov-1 markov-2
EXAMPLES ?= $(basename $(notdir $(wildcard examples/*.c examples/*.cpp))) $(MARKOV_STEPS)
PACKAGES_examples := $(PACKAGES_opencl) g++ libstb-dev libclblast-dev libvkfft-dev
LIBS_clblast := -lclblast

.PHONY: run examples bench build-bench lint-bench
run: $(BUILD)/examples/saxpy
	@$<

$(BUILD)/examples/%: examples/%.c oclw.h | need-opencl
	@mkdir -p $(@D)
	$(CC) -std=c11 $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -I. $< $(LDFLAGS) $(LIBS_$*) $(OPENCL) -lm -o $@

$(MARKOV_STEPS:%=$(BUILD)/examples/%): $(BUILD)/examples/markov-%: examples/markov.c oclw.h
	@mkdir -p $(@D)
	$(CC) -std=c11 $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -I. -DSTEP=$* $< $(LDFLAGS) $(OPENCL) -lm -o $@

$(BUILD)/examples/%: examples/%.cpp oclw.h
	@mkdir -p $(@D)
	$(CXX) -std=c++11 $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -I. $< $(LDFLAGS) $(OPENCL) -o $@

$(patsubst %,$(BUILD)/examples/%,$(filter-out saxpy,$(EXAMPLES))): | need-examples

# Their pictures land beside them.
examples: $(EXAMPLES:%=$(BUILD)/examples/%)
	@cd $(BUILD)/examples && for name in $(EXAMPLES); do \
	    echo "-- $$name" && $(ON_DRIVER) ./$$name || exit; \
	done

bench build-bench lint-bench: oclw.h need-opencl
	@$(MAKE) -f bench/bench.mk $@ BUILD=$(BUILD)

.PHONY: test-tutorial
test-tutorial: oclw.h need-opencl
	@$(ON_DRIVER) scripts/run-tutorial.sh docs/tutorial.md
