/* -- Finding names in the drivers' text, the same under every locale --------------------------- */

#define OCLW__SPACES " \t\r\n"

/* Takes the next phrase off a list, without the spaces around it. Empty ones are skipped. */
static bool oclw__phrase_next(const char **list, const char *separators, oclw__bytes *phrase) {
    const char *at = *list;
    while (*at && (strchr(separators, *at) || strchr(OCLW__SPACES, *at))) at++;
    phrase->data = at;
    phrase->size = strcspn(at, separators);
    *list = at + phrase->size;
    while (phrase->size && strchr(OCLW__SPACES, at[phrase->size - 1])) phrase->size--;
    return phrase->size > 0;
}

/* These three ignore case. */
static bool oclw__opens_with(const char *text, oclw__bytes phrase) {
    for (size_t i = 0; i < phrase.size; i++)
        if (oclw__fold_case(text[i]) != oclw__fold_case(phrase.data[i])) return false;
    return true;
}

static bool oclw__phrase_is(const char *text, oclw__bytes phrase) {
    return oclw__opens_with(text, phrase) && !text[phrase.size];
}

static bool oclw__mentions(const char *text, oclw__bytes phrase) {
    while (!oclw__opens_with(text, phrase))
        if (!*text++) return false;
    return true;
}

/* Brackets and commas end words too, for driver versions like "3649.0 (HSA1.1,LC)". */
static bool oclw__ends_word(char c) { return !c || strchr(OCLW__SPACES "(),", c); }

static bool oclw__has_words(const char *text, oclw__bytes words) {
    for (const char *at = text; *at && words.size; at++) {
        if (at > text && !oclw__ends_word(at[-1])) continue;
        if (!strncmp(at, words.data, words.size) && oclw__ends_word(at[words.size])) return true;
    }
    return false;
}

/* AMD's driver spells out a name that nobody else does. */
static bool oclw__vendor_is(const oclw_device_info *info, oclw__bytes vendor) {
    if (oclw__mentions(info->vendor, vendor)) return true;
    return oclw__phrase_is("AMD", vendor) &&
           oclw__mentions(info->vendor, oclw__string_bytes("Advanced Micro Devices"));
}
