/* -- The system's text: messages for errno, and UTF-16 on Windows ------------------------------ */

/* MSVC deprecates strerror, and /sdl makes that an error. Its buffer there is the thread's own. */
#ifdef _MSC_VER
#pragma warning(push)
#pragma warning(disable : 4996)
#endif
static inline const char *oclw__strerror(int error) { return strerror(error); }
#ifdef _MSC_VER
#pragma warning(pop)
#endif

#ifdef _WIN32

typedef struct {
    wchar_t text[4096];
} oclw__wide;

static bool oclw__widen(oclw__wide *wide, const char *utf8) {
    int room = (int)OCLW__COUNT(wide->text);
    if (MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, utf8, -1, wide->text, room)) return true;
    errno = GetLastError() == ERROR_INSUFFICIENT_BUFFER ? ENAMETOOLONG : EILSEQ;
    return false;
}

static char *oclw__narrow(const oclw_allocator *heap, const wchar_t *wide) {
    int size = WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL);
    char *utf8 = OCLW__NEW(heap, char, (size_t)size + 1);
    if (utf8) WideCharToMultiByte(CP_UTF8, 0, wide, -1, utf8, size, NULL, NULL);
    return utf8;
}

#endif
