/* -- Strings and numbers for JSON -------------------------------------------------------------- */

/* The length of the UTF-8 character at `at`, or 0 if it is ill-formed. */
static size_t oclw__utf8_length(const unsigned char *at) {
    if (at[0] < 0x80) return 1;
    if (at[0] < 0xC2 || at[0] > 0xF4) return 0;
    /* The second byte rules out overlong forms, surrogates, and anything past U+10FFFF. */
    int low = at[0] == 0xE0 ? 0xA0 : at[0] == 0xF0 ? 0x90 : 0x80;
    int high = at[0] == 0xED ? 0x9F : at[0] == 0xF4 ? 0x8F : 0xBF;
    if (at[1] < low || at[1] > high) return 0;
    size_t length = at[0] < 0xE0 ? 2 : at[0] < 0xF0 ? 3 : 4;
    for (size_t i = 2; i < length; i++)
        if ((at[i] & 0xC0) != 0x80) return 0;
    return length;
}

/* Adds any bytes as the inside of a string. Those that are not UTF-8 become U+FFFD. */
static void oclw__json_escape(oclw__text *text, const char *string) {
    for (const unsigned char *at = (const unsigned char *)string; *at;) {
        size_t length = oclw__utf8_length(at);
        if (*at == '"' || *at == '\\') oclw__text_add(text, "\\", 1);
        if (length && *at >= ' ')
            oclw__text_add(text, at, length);
        else
            oclw__text_print(text, "\\u%04x", length ? *at : 0xFFFDu);
        at += length ? length : 1;
    }
}

/* NULL becomes null. */
static void oclw__json_string(oclw__text *text, const char *string) {
    oclw__text_print(text, "%s", string ? "\"" : "null");
    if (!string) return;
    oclw__json_escape(text, string);
    oclw__text_add(text, "\"", 1);
}

typedef struct {
    char text[24];
} oclw__decimal;

/* 1500 is "1.500". printf's %f would take its point from the locale. */
static oclw__decimal oclw__thousandths(uint64_t value) {
    oclw__decimal decimal;
    snprintf(decimal.text, sizeof decimal.text, "%llu.%03u", (unsigned long long)(value / 1000),
             (unsigned)(value % 1000));
    return decimal;
}
