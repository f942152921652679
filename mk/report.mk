# The page for a bug report. It runs on the user's own drivers, and installs nothing.

REPORT_CC = $(CC) -std=c11 -O1 $(WARNINGS) $(CPPFLAGS) -I. -pthread

.PHONY: report test-report
report: $(BUILD)/report/report
	@cd $(<D) && rm -rf cache && ./report "$$(uname -srm)" "$$($(CC) --version | head -n 1)" \
	    2>drivers.log || { echo "The drivers printed:" && tail -n 40 drivers.log && exit 1; }

$(BUILD)/report/report: $(wildcard tests/report/*.[ch]) oclw.h
	@mkdir -p $(@D)
	@$(REPORT_CC) $(filter %.c,$^) $(LDFLAGS) $(OPENCL) -ldl -lm -o $@

test-report: need-opencl
	@POCL_DEVICES=pthread $(ON_DRIVER) $(MAKE) report
	@# With no time at all every step hangs, and the page must still reach its last line.
	@POCL_DEVICES=pthread REPORT_SECONDS=0 $(ON_DRIVER) $(MAKE) report 2>&1 | \
	    awk '/HUNG/ { hung++ } /^Failures: / { failed = $$2 } END { exit !(hung > 1 && hung == failed) }'

# This one looks inside the library.
tidy/tests/report/inside.c: TIDY_DEFINES :=
