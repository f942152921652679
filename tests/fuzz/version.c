/* Version strings: the parser must agree with a regular expression. */
#include <assert.h>
#include <regex.h>

#define OCLW_IMPLEMENTATION
#include "../../src/oclw.h"

static regex_t grammar;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    if (regcomp(&grammar, "^OpenCL (C )?([0-9]{1,4})\\.([0-9]{1,4})([^0-9]|$)", REG_EXTENDED))
        abort();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    assert(text);
    oclw_version expected = {0, 0}, parsed = oclw__version_parse(text);
    regmatch_t parts[4];
    if (!regexec(&grammar, text, 4, parts, 0)) {
        expected.major = (unsigned)strtoul(text + parts[2].rm_so, NULL, 10);
        expected.minor = expected.major ? (unsigned)strtoul(text + parts[3].rm_so, NULL, 10) : 0;
    }
    assert(parsed.major == expected.major && parsed.minor == expected.minor);
    free(text);
    return 0;
}
