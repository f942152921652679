# The tests and the linters compile src/ unpacked, and so need each X.cl as a C string in X.cl.h.
# As prerequisites of this file, those are brought up to date before any target.

mk/kernels.mk: $(patsubst %,%.h,$(wildcard src/*/*.cl))

%.cl.h: %.cl scripts/pack.awk
	@awk -f scripts/pack.awk $< >$@.$$$$ && mv $@.$$$$ $@ || { rm -f $@.$$$$; exit 1; }
