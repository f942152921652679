# The benchmark. Run from the project's root, after `make oclw.h`:
#
#   make -f bench/bench.mk bench         build and run; BENCH_ARGS="--quick" or "jobs --budget 1"
#   make -f bench/bench.mk build-bench   only build $(BUILD)/bench/bench; it has --help
#   make -f bench/bench.mk lint-bench    clang-tidy

BUILD ?= build
BENCH_OUT := $(BUILD)/bench
BENCH_CPPFLAGS := -I. -Ibench -DCL_TARGET_OPENCL_VERSION=120
BENCH_FLAGS := -O2 -Wall -Wextra $(if $(WERROR),-Werror) -pthread -MMD -MP $(BENCH_CPPFLAGS)
BENCH_LIBS := -pthread -lOpenCL -lm

BENCH_SOURCES := bench/main.cpp $(wildcard $(patsubst %,bench/%/*.cpp,harness contestants groups))
BENCH_STARTUP := $(wildcard bench/startup/*.c bench/startup/*.cpp)
bench_objects = $(patsubst bench/%,$(BENCH_OUT)/%.o,$(1))
BENCH_OBJECTS := $(call bench_objects,bench/implementation.c $(BENCH_SOURCES))

.PHONY: bench build-bench bench-headers lint-bench
.SECONDARY:

bench: build-bench
	@$(BENCH_OUT)/bench --tsv $(BENCH_OUT)/results.tsv $(BENCH_ARGS)

build-bench: $(addprefix $(BENCH_OUT)/,bench $(basename $(notdir $(BENCH_STARTUP))))

# Packages are asked for only if a header is missing, so a machine with no registry can build.
bench-headers:
	@printf '#if !__has_include(<%s>)\n#error\n#endif\n' CL/opencl.hpp boost/compute.hpp | \
	    $(CXX) -x c++ -E - >/dev/null 2>&1 || scripts/need.sh g++ opencl-clhpp-headers libboost-dev

# A driver that brings a newer libstdc++ cannot load beside the system's.
$(BENCH_OUT)/bench: $(BENCH_OBJECTS)
	$(CXX) -static-libstdc++ $^ -o $@ $(BENCH_LIBS)

$(BENCH_OUT)/first_oclw: $(call bench_objects,bench/implementation.c)

$(BENCH_OUT)/first_%: $(BENCH_OUT)/startup/first_%.c.o
	$(CC) $^ -o $@ $(BENCH_LIBS)

$(BENCH_OUT)/first_%: $(BENCH_OUT)/startup/first_%.cpp.o
	$(CXX) $^ -o $@ $(BENCH_LIBS)

$(BENCH_OUT)/%.c.o: bench/%.c
	@mkdir -p $(@D)
	$(CC) -std=c11 $(BENCH_FLAGS) -c $< -o $@

$(BENCH_OUT)/%.cpp.o: bench/%.cpp | bench-headers
	@mkdir -p $(@D)
	$(CXX) -std=c++17 $(BENCH_FLAGS) -c $< -o $@

lint-bench: $(addprefix tidy-,$(BENCH_SOURCES) $(BENCH_STARTUP))

tidy-bench/%: | bench-headers
	@clang-tidy --quiet bench/$* -- $(if $(filter %.cpp,$*),-std=c++17,-std=c11) $(BENCH_CPPFLAGS)

-include $(wildcard $(BENCH_OUT)/*.d $(BENCH_OUT)/*/*.d)
