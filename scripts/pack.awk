# Prints the single header: a source with its quoted includes inlined, then the licence. An include
# of X.cl.h stands for the OpenCL C in X.cl as a string, which the second form prints alone.
#
#     awk -f scripts/pack.awk src/oclw.h LICENSE
#     awk -f scripts/pack.awk src/algorithms/scan.cl

function fail(message) {
    print "pack: " message > "/dev/stderr"
    exit 1
}

# Defines oclw__X_cl with a literal for each line, so that a build log's line numbers hold.
# Indentation and // comments stay outside the quotes, where they cost the program nothing.
function embed(path,    name, line, got, indent, comment, size, code, i, c) {
    name = path
    sub(/.*\//, "", name)
    sub(/\./, "_", name)
    print "static const char oclw__" name "[] ="
    while ((got = (getline line < path)) > 0) {
        match(line, /^ */)
        indent = substr(line, 1, RLENGTH)
        line = substr(line, RLENGTH + 1)
        comment = ""
        if (match(line, / *\/\//)) {
            comment = " " substr(line, RSTART + RLENGTH - 2)
            line = substr(line, 1, RSTART - 1)
        }
        sub(/ +\\$/, " \\", line)
        size += length(line) + 1
        code = ""
        for (i = 1; i <= length(line); i++) {
            c = substr(line, i, 1)
            code = code (c == "\\" || c == "\"" ? "\\" : "") c
        }
        print "    " indent "\"" code "\\n\"" comment
    }
    print "    \"\";"
    if (got < 0) fail("cannot read " path)
    if (size > 4095) fail(path " has " size " bytes of code, and a C99 string holds 4095; split it")
    close(path)
}

function inline(path,    folder, line, parts, got) {
    folder = path
    sub(/[^\/]*$/, "", folder)
    while ((got = (getline line < path)) > 0) {
        if (line !~ /^#include "/) {
            print (previous = line)
            continue
        }
        split(line, parts, "\"")
        if (previous != "") print (previous = "")
        if (sub(/\.cl\.h$/, ".cl", parts[2])) {
            embed(folder parts[2])
            previous = ";"
        } else {
            inline(folder parts[2])
        }
    }
    if (got < 0) fail("cannot read " path)
    close(path)
}

BEGIN {
    if (ARGV[1] ~ /\.cl$/) {
        embed(ARGV[1])
        exit
    }
    print "/* Generated from src/ by `make oclw.h`. To change oclw, edit the files there. */"
    inline(ARGV[1])
    print "\n/*"
    inline(ARGV[2])
    print "*/"
}
