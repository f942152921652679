# Checks on the code itself: lint, the docs' code, coverage and fuzzing.

C_FILES := $(filter-out %.cl,$(SOURCES)) $(wildcard tests/*.[ch] tests/*/*.[ch] examples/*.c)
FORMATTED := $(C_FILES) $(wildcard examples/*.cpp tests/*/*.cpp)
FORMATTED += $(wildcard bench/*.c bench/*.cpp bench/*/*.[ch] bench/*/*.[ch]pp)
# The library is one unit, tests/implementation.c.
TIDY_UNITS ?= $(filter-out src/% %.h,$(C_FILES))
PACKAGES_lint = $(PACKAGES_test) $(PACKAGES_examples) clang-format clang-tidy shellcheck
PACKAGES_docs := $(PACKAGES_opencl) g++
PACKAGES_coverage := gcovr
PACKAGES_fuzz := $(PACKAGES_opencl) clang libclang-rt-dev

.PHONY: lint analyze format check-format check-layers check-scripts check-docs coverage fuzz
lint: check-format check-layers check-scripts lint-bench $(TIDY_UNITS:%=tidy/%)

format: need-lint
	@clang-format -i $(FORMATTED)

check-format: need-lint
	@clang-format --dry-run -Werror $(FORMATTED)

# The algorithms, as a unit that sees what a user sees and base/util.c. The declarations lose what is
# private in them: the fields of an oclw_arg, and the functions behind the macros and C++.
check-layers: need-opencl
	@{ awk -f scripts/pack.awk src/api.h /dev/null | \
	       sed '/Its fields are private/,/^} oclw_arg;/c typedef struct { char hidden; } oclw_arg;'; \
	   echo '#pragma GCC poison oclw__own oclw__buffer_typed'; \
	   printf '#include <%s.h>\n' limits stdarg stdio stdlib; \
	   printf '#include "%s"\n' base/util.c algorithms/layer.h; } | \
	    $(CC) -std=c99 $(WARNINGS) -Werror -Wno-unused-function -Isrc -xc -S -o /dev/null -

lint-bench: need-lint

check-scripts: need-lint conda-actionlint
	@shellcheck .ci/run $(wildcard scripts/*.sh tests/*/*.sh)
	@"$$(scripts/conda.sh path actionlint)/bin/actionlint" .github/workflows/*.yml

# Path analysis of the library is for reading, and no part of lint: it gives up on deep calls, and
# then reports failures that it assumes to have returned OCLW_OK.
analyze: need-lint
	@clang-tidy --quiet tests/implementation.c -- -std=c11 -Xclang -analyzer-opt-analyze-headers

# With the guard defined, users of the packed header skip the implementation.
tidy/tests/%: TIDY_OPTIONS := --checks=-clang-analyzer-*
tidy/examples/%: TIDY_DEFINES := -DOCLW__IMPLEMENTED
tidy/tests/portability/% tidy/tests/report/%: TIDY_DEFINES := -DOCLW__IMPLEMENTED
tidy/%: oclw.h need-lint
	@scripts/quietly.sh "tidy $*" clang-tidy --quiet $(TIDY_OPTIONS) $* -- -std=gnu11 -I. $(TIDY_DEFINES)

check-docs: oclw.h need-docs
	@scripts/check-docs.sh $(wildcard README.md docs/*.md)

# Lists the lines that never ran. The page in $(BUILD)/coverage/report/ shows the branches too.
coverage: need-coverage
	@rm -f $(BUILD)/coverage/*.gcda
	@$(MAKE) test OUT=$(BUILD)/coverage CC=gcc CFLAGS="-O0 -g" COVERAGE=1 MODES="plain strict"
	@mkdir -p $(BUILD)/coverage/report
	@gcovr --root . --filter src/ $(BUILD)/coverage --print-summary --txt - \
	    --html-details $(BUILD)/coverage/report/index.html --fail-under-line 95 --fail-under-branch 85

# Each target runs for FUZZ_SECONDS, or for FUZZ_RUNS inputs from a fixed seed. Its corpus grows in
# $(BUILD)/fuzz/, and failing inputs land there.
FUZZERS ?= $(patsubst tests/fuzz/%.c,%,$(wildcard tests/fuzz/*.c))
FUZZ_SECONDS ?= 60
FUZZ_LIMITS = $(if $(FUZZ_RUNS),-seed=1 -runs=$(FUZZ_RUNS),-max_total_time=$(FUZZ_SECONDS))

fuzz: $(FUZZERS:%=fuzz/%)

fuzz/%: $(BUILD)/fuzz/%
	@mkdir -p $<.corpus
	@scripts/quietly.sh "fuzz $*" $< $(FUZZ_LIMITS) -timeout=10 -verbosity=0 -artifact_prefix=$<- \
	    $(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) $<.corpus

$(BUILD)/fuzz/%: tests/fuzz/%.c tests/scanner.h $(SOURCES) | need-fuzz
	@mkdir -p $(@D)
	@clang -std=gnu11 -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all $< \
	    $(OPENCL) -o $@
