/* -- Version strings: "OpenCL 3.0 CUDA 13.0.100", "OpenCL C 1.2 PoCL" -------------------------- */

/* Reads a number of one to `most` digits. */
static bool oclw__read_digits(const char **text, size_t most, unsigned *number) {
    size_t digits = strspn(*text, "0123456789");
    if (!digits || digits > most) return false;
    for (*number = 0; digits; digits--) *number = *number * 10 + (unsigned)(*(*text)++ - '0');
    return true;
}

/* 0.0 if it is malformed. What follows the numbers is the vendor's, and may be anything. */
static oclw_version oclw__version_parse(const char *text) {
    oclw_version version = {0, 0}, malformed = {0, 0};
    bool valid = (oclw__skip_prefix(&text, "OpenCL C ") || oclw__skip_prefix(&text, "OpenCL ")) &&
                 oclw__read_digits(&text, 4, &version.major) && oclw__skip_prefix(&text, ".") &&
                 oclw__read_digits(&text, 4, &version.minor);
    return valid && version.major ? version : malformed;
}

static bool oclw__version_reaches(oclw_version version, unsigned major, unsigned minor) {
    return version.major != major ? version.major > major : version.minor >= minor;
}
