# Prints the single header: a source with its quoted includes inlined, then the licence.
#
#     awk -f scripts/pack.awk src/oclw.h LICENSE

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
        inline(folder parts[2])
    }
    if (got < 0) {
        print "pack: cannot read " path > "/dev/stderr"
        exit 1
    }
    close(path)
}

BEGIN {
    print "/* Generated from src/ by `make oclw.h`. To change oclw, edit the files there. */"
    inline(ARGV[1])
    print "\n/*"
    inline(ARGV[2])
    print "*/"
}
