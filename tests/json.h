/* A strict check of JSON (RFC 8259), in the subset that oclw writes: no signs and no exponents. */
#ifndef JSON_H
#define JSON_H

#include <ctype.h>

#include "support.h"

static bool json_take(const char **at, const char *token) {
    *at += strspn(*at, " \n");
    if (strncmp(*at, token, strlen(token)) != 0) return false;
    *at += strlen(token);
    return true;
}

/* Decodes, where the library compares bytes, so that the two do not share a mistake. */
static bool json_character(const char **at) {
    static const unsigned least[] = {' ', 0, 0x80, 0x800, 0x10000};
    unsigned code = (unsigned char)*(*at)++, length = 0;
    while (code & 0x80U >> length) length++;
    if (length == 1 || length > 4) return false;
    code &= 0x7FU >> length;
    for (unsigned i = 1; i < length; i++) {
        if ((**at & 0xC0) != 0x80) return false;
        code = code << 6 | (*(*at)++ & 0x3FU);
    }
    return code >= least[length] && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF);
}

static bool json_escape(const char **at) {
    char kind = (*at)[1];
    if (!kind || !strchr("\"\\/bfnrtu", kind)) return false;
    *at += 2;
    for (int i = 0; kind == 'u' && i < 4; i++)
        if (!isxdigit((unsigned char)*(*at)++)) return false;
    return true;
}

static bool json_string(const char **at) {
    if (!json_take(at, "\"")) return false;
    while (**at != '"')
        if (!(**at == '\\' ? json_escape(at) : json_character(at))) return false;
    return json_take(at, "\"");
}

static bool json_digits(const char **at) {
    size_t digits = strspn(*at, "0123456789");
    *at += digits;
    return digits > 0;
}

static bool json_value(const char **at) { /* NOLINT(misc-no-recursion) */
    if (json_take(at, "true") || json_take(at, "false") || json_take(at, "null")) return true;
    if (**at == '"') return json_string(at);
    bool object = json_take(at, "{");
    if (!object && !json_take(at, "[")) {
        if (**at == '0' && isdigit((unsigned char)(*at)[1])) return false;
        return json_digits(at) && (!json_take(at, ".") || json_digits(at));
    }
    if (json_take(at, object ? "}" : "]")) return true;
    do {
        if (object && !(json_string(at) && json_take(at, ":"))) return false;
        if (!json_value(at)) return false;
    } while (json_take(at, ","));
    return json_take(at, object ? "}" : "]");
}

static void assert_json(const char *text) {
    const char *at = text;
    assert_non_null(text);
    if (!json_value(&at) || !json_take(&at, "") || *at)
        fail_msg("not JSON at byte %td, after: %.60s", at - text, at - text > 60 ? at - 60 : text);
}

/* Quotes, controls, good UTF-8, then a stray tail, an overlong form, a surrogate, a code past
 * U+10FFFF, bytes that never occur, and two characters that are cut short. */
#define AWKWARD_TEXT                                                                        \
    "\"q\" \\ \n\t\x01 %s \xC3\xA9\xE2\x82\xAC\xF0\x9F\x98\x80 \x80 \xC0\xAF \xE0\x80\xAF " \
    "\xED\xA0\x80 \xF0\x80\x80\x80 \xF4\x90\x80\x80 \xFF\xFE \xE2\x82 \xF0\x9F\x98"
#define AWKWARD_JSON \
    "\\\"q\\\" \\\\ \\u000a\\u0009\\u0001 %s \xC3\xA9\xE2\x82\xAC\xF0\x9F\x98\x80 \\ufffd "

#endif
