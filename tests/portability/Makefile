# The packed header under every compiler, language and configuration, with warnings as errors.
# `make test-portability` and `make test-wine` run this in an empty folder, with one driver chosen.

HERE := $(dir $(lastword $(MAKEFILE_LIST)))
ROOT := $(HERE)../..
# Runs the rest of its line as a step with a folder of its own.
STEP = @mkdir -p $@ && cd $@ && $(ROOT)/scripts/quietly.sh $@ sh -ec

WARNINGS := -Wall -Wextra -pedantic -Wshadow -Wconversion -Wsign-conversion -Wcast-qual -Wundef \
    -Wformat=2 -Wvla -Wwrite-strings -Wdouble-promotion -Wpointer-arith -Wimplicit-fallthrough -Werror
FLAGS := $(WARNINGS) -I$(ROOT) -isystem $(CURDIR)/include
C11 := $(FLAGS) -Wstrict-prototypes -Wmissing-prototypes -std=c11
CPP11 := $(FLAGS) -xc++ -std=c++11
MINGW := x86_64-w64-mingw32
ZIG := $(shell $(ROOT)/scripts/conda.sh path zig)/bin/zig

# Only compiled: program.c, and arguments.c except in C99. gcc finds more when it optimises, and
# unused functions only when it makes code, so each compiler has a row with -O2 here or below.
SYNTAX := -fsyntax-only
compile-clang := clang $(C11) -O2 -c
compile-clang++ := clang++ $(CPP11) -O2 -c
compile-32-bit := i686-linux-gnu-gcc $(C11) -O2 -c
compile-aarch64 := aarch64-linux-gnu-gcc $(C11) -O2 -c
compile-mingw := $(MINGW)-gcc $(C11) -O2 -c
compile-mingw-c++ := $(MINGW)-g++ $(CPP11) $(SYNTAX) -DOCLW_DYNAMIC
compile-mingw-windows.h := $(MINGW)-gcc $(C11) $(SYNTAX) -DUNICODE -include windows.h
compile-mingw-small := $(MINGW)-gcc $(C11) -c -DOCLW_NO_THREADS -DOCLW_NO_CACHE -DOCLW_NO_ALGORITHMS
compile-32-bit-time64 := i686-linux-gnu-gcc $(C11) $(SYNTAX) -D_FILE_OFFSET_BITS=64 -D_TIME_BITS=64
compile-gcc-c99 := gcc $(C11) $(SYNTAX) -std=c99
compile-clang-c99 := clang $(C11) $(SYNTAX) -std=c99
compile-gcc-gnu17 := gcc $(C11) $(SYNTAX) -std=gnu17 -D_GNU_SOURCE
compile-gcc-pthread := gcc $(C11) $(SYNTAX) -pthread
compile-gcc-old-posix := gcc $(C11) $(SYNTAX) -D_POSIX_C_SOURCE=1
compile-clang-c2x := clang $(C11) $(SYNTAX) -std=c2x
compile-g++-17 := g++ $(CPP11) $(SYNTAX) -std=c++17
compile-g++-20 := g++ $(CPP11) $(SYNTAX) -std=c++20
compile-g++-bare := g++ $(CPP11) $(SYNTAX) -fno-exceptions -fno-rtti -DOCLW_NO_ALGORITHMS
compile-clang++-20 := clang++ $(CPP11) $(SYNTAX) -std=c++20
compile-system-headers := gcc $(C11) $(SYNTAX) \
    $(patsubst %,-include %.h,stdio stdlib math complex time unistd fcntl dirent pthread sys/stat)
compile-opencl.hpp := g++ $(CPP11) $(SYNTAX) -DCL_HPP_TARGET_OPENCL_VERSION=300 -include CL/opencl.hpp
MSVC := clang -target $(MINGW) -fms-extensions -Wno-language-extension-token -include $(HERE)like_msvc.h
compile-like-msvc := $(MSVC) $(C11) $(SYNTAX)
compile-like-msvc-c++ := $(MSVC) $(CPP11) $(SYNTAX) -DOCLW_DYNAMIC -nostdinc++ \
    $(addprefix -isystem $(wildcard /usr/lib/gcc/$(MINGW)/*-win32)/include/c++/,. $(MINGW))
compile-macos := $(ZIG) cc -target aarch64-macos $(C11) -c -D_POSIX_C_SOURCE=200809L
compile-macos-c++ := $(ZIG) c++ -target x86_64-macos $(CPP11) -c -D_POSIX_C_SOURCE=200112L
$(foreach version,200 210 220 300,$(eval \
    compile-opencl-$(version) := clang $(C11) $(SYNTAX) -DCL_TARGET_OPENCL_VERSION=$(version)))
$(foreach macro,DYNAMIC NO_THREADS NO_CACHE,$(eval \
    compile-$(macro) := clang $(C11) $(SYNTAX) -DOCLW_$(macro)))
COMPILED := $(sort $(filter compile-%,$(.VARIABLES)))

# Built and linked: program.c, by zig, which has these systems' headers and libraries but no OpenCL.
LINKED := $(patsubst %,link-%,aarch64-macos x86_64-macos x86_64-linux-musl)

# Built and run: program.c.
run-gcc := gcc $(C11) -O2
run-g++ := g++ $(CPP11) -O2
run-static-c++ := clang++ $(CPP11) -DOCLW_STATIC
run-static := clang $(C11) -std=c99 -DOCLW_STATIC
run-dynamic := gcc $(C11) -DOCLW_DYNAMIC
run-small := gcc $(C11) -DOCLW_STATIC -DOCLW_NO_THREADS -DOCLW_NO_CACHE
RUN := $(sort $(filter run-%,$(.VARIABLES)))

# Built and run: arguments.c.
arguments-gcc := gcc $(C11)
arguments-clang := clang $(C11)
arguments-g++ := g++ $(CPP11)
arguments-clang++ := clang++ $(CPP11)
ARGUMENTS := $(sort $(filter arguments-%,$(.VARIABLES)))

# Built and run: layer.cpp. Under C++11, its mistakes are tried too.
layer-g++-11 := g++ $(CPP11) -O2
layer-g++-20 := g++ $(CPP11) -std=c++20 -fsanitize=address,undefined -fno-sanitize-recover=all
layer-clang++-11 := clang++ $(CPP11)
layer-clang++-17 := clang++ $(CPP11) -std=c++17
LAYER := $(sort $(filter layer-%,$(.VARIABLES)))

all: $(COMPILED) $(LINKED) $(RUN) $(ARGUMENTS) $(LAYER) no-loader android-names msvc-generic \
    needs-c11 two-copies

# The cross compilers get the host's OpenCL headers, and no others of its. They stand in for Apple's.
include:
	@mkdir $@ && ln -s /usr/include/CL $@/CL && ln -s /usr/include/CL $@/OpenCL

$(LINKED): link-%: include
	$(STEP) '$(ZIG) cc -target $* $(C11) -O0 -DOCLW_DYNAMIC $(HERE)program.c -o program'

$(COMPILED): include
	$(STEP) '$($@) $(HERE)program.c $(if $(filter %-c99,$@),,$(HERE)arguments.c)'

$(RUN):
	$(STEP) '$($@) $(HERE)program.c $(if $(filter %-dynamic,$@),,-lOpenCL) -o program; ./program'

implementation.o:
	@gcc $(C11) -DOCLW_IMPLEMENTATION -xc -c $(ROOT)/oclw.h -o $@

$(ARGUMENTS): implementation.o
	$(STEP) '$($@) $(HERE)arguments.c -xnone ../$< -lOpenCL -o program; ./program; \
	    for host in array pointer "&out"; do \
	        if $($@) $(SYNTAX) -w -DARGUMENT=$$host $(HERE)arguments.c 2>/dev/null; then \
	            echo "$$host compiles as an argument"; exit 1; \
	        fi; \
	    done'

# Drivers leak, and the suite looks for oclw's own leaks.
$(LAYER): implementation.o
	$(STEP) '$($@) $(HERE)layer.cpp -xnone ../$< -pthread -lOpenCL -o program; \
	    ASAN_OPTIONS=detect_leaks=0 ./program; $(if $(filter %-11,$@),$(HERE)mistakes.sh $($@))'

# The search for the loader ends at files that are no library, then at one with no entry points.
no-loader: run-dynamic
	$(STEP) 'export LD_LIBRARY_PATH=$$PWD; ln -s libOpenCL.so libOpenCL.so.1; \
	    touch libOpenCL.so; ../$</program absent; \
	    gcc -shared -xc /dev/null -o libOpenCL.so; ../$</program absent'

# Android's list of libraries, in which only a maker's own name leads to OpenCL.
android-names:
	$(STEP) 'gcc $(C11) -D__ANDROID__ -DOCLW_DYNAMIC $(HERE)program.c -o program; \
	    ln -s "$$(gcc -print-file-name=libOpenCL.so.1)" libGLES_mali.so; touch libOpenCL.so; \
	    LD_LIBRARY_PATH=$$PWD TMPDIR=$$PWD ./program'

msvc-generic:
	$(STEP) 'gcc $(C11) -E -P $(HERE)arguments.c | awk -f $(HERE)generic.awk'

# MSVC with no /std:c11 defines no __STDC_VERSION__.
needs-c11:
	$(STEP) 'for mode in -std=c99 -U__STDC_VERSION__; do \
	        gcc $(C11) $(SYNTAX) -w $$mode $(ROOT)/examples/saxpy.c 2>&1 | grep "error.*needs_C11"; \
	    done'

two-copies:
	$(STEP) 'gcc $(C11) -shared -fPIC $(HERE)plugin.c -lOpenCL -o first.so; cp first.so second.so; \
	    test "$$(nm -D --defined-only -j first.so)" = plugin; \
	    gcc $(C11) $(HERE)two_copies.c -ldl -o program; ./program ./first.so ./second.so'

# Wine's OpenCL.dll passes calls on to the host's driver.
wine: export WINEDEBUG := -all
wine: export WINEDLLOVERRIDES := mscoree,mshtml=
wine: export LC_ALL := C.UTF-8
wine: include
	$(STEP) '$(MINGW)-gcc $(C11) -DOCLW_DYNAMIC -static $(HERE)program.c -o program.exe; \
	    export WINEPREFIX=$$PWD/prefix; trap "wineserver -k" EXIT; \
	    timeout 300 wine program.exe; test -s café.json; test -s café.bin; test -d café/cache; \
	    WINEDLLOVERRIDES=opencl= timeout 60 wine program.exe absent'
