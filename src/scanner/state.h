/* -- The scanner's data ------------------------------------------------------------------------ */

/* A punctuation character, one of the values below, the index of a name's symbol, or an integer
 * with OCLW__T_INTEGER added. */
typedef uint32_t oclw__token;
#define OCLW__T_INTEGER 0x80000000u

/* clang-format off */
#define OCLW__WORDS(X)                                                                           \
    X(IF, "if") X(IFDEF, "ifdef") X(IFNDEF, "ifndef") X(ELIF, "elif") X(ELIFDEF, "elifdef")      \
    X(ELIFNDEF, "elifndef") X(ELSE, "else") X(ENDIF, "endif") X(DEFINE, "define")                \
    X(UNDEF, "undef") X(INCLUDE, "include") X(INCLUDE_NEXT, "include_next") X(IMPORT, "import")  \
    X(EMBED, "embed") X(INCLUDE_MACROS, "__include_macros") X(PRAGMA, "pragma") X(ONCE, "once")  \
    X(DEFINED, "defined") X(HAS_INCLUDE, "__has_include") X(AUTOMATIC, "AUTOMATIC")              \
    X(TYPEDEF, "typedef") X(STRUCT, "struct") X(UNION, "union") X(SIZEOF, "sizeof")              \
    X(ATTRIBUTE, "__attribute__") X(ALIGNED, "aligned") X(PRAGMA_OPERATOR, "_Pragma")
#define OCLW__WORD_TOKEN(name, text) OCLW__T_##name,

enum {
    OCLW__T_END,         /* of a line or a list */
    OCLW__T_OTHER = 128, /* a string, or a number or operator that does not matter */
    OCLW__T_PASTE, OCLW__T_OR, OCLW__T_AND, OCLW__T_EQ, OCLW__T_NE, OCLW__T_LE, OCLW__T_GE,
    /* Marks that directives leave in the code. The last three say whether the compiler reads on. */
    OCLW__T_FILE, OCLW__T_BRANCH, OCLW__T_BRANCH_END, OCLW__T_NO, OCLW__T_MAYBE, OCLW__T_YES,
    OCLW__WORDS(OCLW__WORD_TOKEN)
    OCLW__T_OTHER_NAMES
};
/* clang-format on */

/* Ordered, so that "and" is the smaller of two and "or" the larger. */
typedef enum { OCLW__NO, OCLW__MAYBE, OCLW__YES } oclw__truth;

/* Traits pass from a name to whatever uses it. */
enum {
    OCLW__POINTS = 0xFF,      /* a bit for each alignment of a type that it points to */
    OCLW__HOLDS = 0xFF00,     /* the same, shifted, for types that it only names */
    OCLW__GROUPS = 1 << 16,   /* it can tell work-groups apart */
    OCLW__PASTES = 1 << 17,   /* it has ## */
    OCLW__BRACES = 1 << 18,   /* a macro that has braces */
    OCLW__DECLARES = 1 << 19, /* a macro that has a semicolon, or asm */
    OCLW__ALIASES = 1 << 20,  /* it names types in ways that are not followed: all held may point */
    OCLW__LOCAL = 1 << 21,    /* it names local memory */
    OCLW__POINTER = 1 << 22,  /* only in a use: what the name holds, the user points to */
    OCLW__ANYTHING = OCLW__GROUPS | OCLW__WIDEST_ALIGNMENT,
    /* What a function passes on, and what a macro does. */
    OCLW__CALLED = OCLW__POINTS | OCLW__GROUPS | OCLW__PASTES | OCLW__LOCAL,
    OCLW__EXPANDED = OCLW__POINTER - 1
};

/* Roles stay with their symbol. */
enum {
    OCLW__IS_KEYWORD = 1 << 0,   /* or a built-in type */
    OCLW__IS_MACRO = 1 << 1,     /* in any branch */
    OCLW__IS_PARAMETER = 1 << 2, /* of the macro in hand */
    OCLW__IS_PROTOTYPE = 1 << 3,
    OCLW__IS_FUNCTION = 1 << 4,
    OCLW__IS_AT_TOP = 1 << 5,      /* used outside all braces */
    OCLW__IS_ARGUMENT = 1 << 6,    /* used in what may be a macro's arguments */
    OCLW__IS_ITEM = 1 << 7,        /* no name, but a piece of top-level code */
    OCLW__IS_DECLARATION = 1 << 8, /* an item that declares types or variables */
    OCLW__IS_STRAY = 1 << 9,       /* an item that could define any name */
    OCLW__IS_QUEUED = 1 << 10,
    OCLW__IS_CLOCK = 1 << 11,      /* __TIME__ */
    OCLW__IS_OPAQUE = 1 << 12,     /* __has_embed */
    OCLW__IS_ODD_PRAGMA = 1 << 13, /* in a #pragma, it changes what names mean */
    OCLW__IS_IN_MACRO = 1 << 14    /* written in a macro's body or arguments */
};

/* A name, a file or an item. */
typedef struct {
    uint32_t name, size, hash; /* name is an offset in the scanner's spellings */
    uint32_t traits;
    uint32_t users, params; /* lists of ties */
    oclw__token value;      /* a macro's, if that is one integer; a file's guard */
    uint16_t roles;
    uint8_t defined; /* an oclw__truth, at the line in hand */
    uint8_t origins; /* of parameters with this name, where the kernel is not known */
} oclw__symbol;

typedef struct {
    oclw__token symbol;
    uint32_t bits, next; /* 0 ends a list */
} oclw__tie;

typedef struct {
    oclw__token *items;
    size_t count, capacity;
} oclw__tokens;

typedef struct oclw__scanner {
    const oclw_allocator *heap;
    oclw_status status; /* once set, additions are dropped, so that one check is enough */
    const oclw__scan_desc *desc;
    oclw__scan *result;

    oclw__symbol *symbols;
    oclw__tie *ties;
    oclw__token *slots; /* a hash table of the symbols */
    size_t symbol_count, symbol_capacity, tie_count, tie_capacity, slot_count, bytes_read;
    oclw__text spellings;

    /* These two start and end with OCLW__T_END, so that every token has neighbours. */
    oclw__tokens code;
    oclw__tokens macros; /* each: a truth mark, the name, parameters, an end, the body, an end */
    oclw__tokens line, stack;
    oclw__truth live; /* whether the compiler reads the line in hand */

    bool unsure;     /* a condition may have been evaluated wrongly */
    bool tangled;    /* an item may not end where it seems to, so all count for every kernel */
    bool foreign;    /* there are names beyond ASCII, which can be spelled in several ways */
    bool missing;    /* an include was not found, in any branch */
    bool repeated;   /* a file was included again */
    bool embedded;   /* a file starts or ends inside an item */
    bool half_brace; /* there is a % that could be pasted into %> */
    bool pragma_operator, odd_word;     /* _Pragma appears; a word of an odd pragma does */
    uint32_t shared_traits, all_traits; /* of every kernel; of one that was not found */
    unsigned shared_origins;            /* of every parameter that a macro may have written */
} oclw__scanner;
