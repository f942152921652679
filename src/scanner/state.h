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
    X(ATTRIBUTE, "__attribute__") X(ALIGNED, "aligned") X(PRAGMA_OPERATOR, "_Pragma")    \
    X(ENUM, "enum") X(VOID, "void") X(STATIC, "static") X(KERNEL, "kernel") X(KERNEL_, "__kernel") \
    X(EXTENSION, "EXTENSION") X(FP_CONTRACT, "FP_CONTRACT") X(FOR, "for") X(RETURN, "return")    \
    X(GLOBAL_ID, "get_global_id") X(MAD24, "mad24") X(MUL24, "mul24")
#define OCLW__WORD_TOKEN(name, text) OCLW__T_##name,

enum {
    OCLW__T_END,         /* of a line or a list */
    OCLW__T_OTHER = 128, /* a string, or a number or operator that does not matter */
    OCLW__T_PASTE, OCLW__T_OR, OCLW__T_AND, OCLW__T_EQ, OCLW__T_NE, OCLW__T_LE, OCLW__T_GE,
    OCLW__T_SHIFT,
    /* Marks that directives leave in the code: where a file starts or ends, around a branch that
     * may be skipped, and after either of those two if the compiler seems sure to read on. */
    OCLW__T_FILE, OCLW__T_BRANCH, OCLW__T_BRANCH_END, OCLW__T_SURE,
    /* In a macro's body, these stand for its parameters. The last stands for all later ones too. */
    OCLW__T_PARAMETER, OCLW__T_LAST_PARAMETER = OCLW__T_PARAMETER + 63,
    OCLW__WORDS(OCLW__WORD_TOKEN)
    OCLW__T_OTHER_NAMES
};
/* clang-format on */

/* Ordered, so that "and" is the smaller of two and "or" the larger. */
typedef enum { OCLW__NO, OCLW__MAYBE, OCLW__YES } oclw__truth;

/* Traits pass from a name to whatever uses it. */
typedef uint64_t oclw__trait_set;
enum {
    OCLW__POINTS = 0xFF,    /* a bit for each alignment of a type that it points to */
    OCLW__HOLDS = 0xFF00,   /* the same, shifted, for types that it only names */
    OCLW__REACH_SHIFT = 16, /* seven bits hold the OCLW__REACH_ bits */
    OCLW__RANGE = OCLW__REACH_RANGE << OCLW__REACH_SHIFT,
    OCLW__GROUPS = OCLW__REACH_GROUP << OCLW__REACH_SHIFT,
    OCLW__PEERS = (OCLW__REACH_PEERS | OCLW__REACH_GROUP) << OCLW__REACH_SHIFT,
    OCLW__ORDERS = OCLW__REACH_ORDER << OCLW__REACH_SHIFT,
    OCLW__EFFECTS = OCLW__REACH_EFFECTS << OCLW__REACH_SHIFT,
    OCLW__LOCAL = OCLW__REACH_LOCAL << OCLW__REACH_SHIFT,
    OCLW__UNKNOWN = OCLW__REACH_UNKNOWN << OCLW__REACH_SHIFT,
    OCLW__NEEDS_RANGE = 1 << 23, /* it names a function that an edited kernel answers itself */
    OCLW__STATE = 1 << 24,       /* it names a variable that outlives a launch */
    OCLW__PASTES = 1 << 25,      /* it has ## */
    OCLW__BRACES = 1 << 26,      /* a macro that has braces */
    OCLW__DECLARES = 1 << 27,    /* a macro that has a semicolon, or asm */
    OCLW__ALIASES = 1 << 28, /* it names types in ways that are not followed: all held may point */
    OCLW__IMMUTABLE = 1 << 29, /* it has const, constant or typedef */
    OCLW__POINTER = 1 << 30,   /* only in a use: what the name holds, the user points to */
    OCLW__ANYTHING = OCLW__REACH_ANY << OCLW__REACH_SHIFT | OCLW__WIDEST_ALIGNMENT,
    /* What a function passes on, and what a macro does. */
    OCLW__CALLED = (OCLW__BRACES - 1) & ~OCLW__HOLDS,
    OCLW__EXPANDED = OCLW__POINTER - 1
};

/* Only in a use, too: the user gets the name's arrays, as it is not just pointed to. */
#define OCLW__BY_VALUE 0x80000000u

/* The upper traits. These four pass along the same uses as OCLW__PASTES. */
#define OCLW__LOOPS (1ull << 32)       /* see OCLW__HABIT_LOOPS */
#define OCLW__HEAVY (1ull << 33)       /* see OCLW__HABIT_HEAVY */
#define OCLW__ACTS (1ull << 34)        /* it may touch memory, or do more than calculate a value */
#define OCLW__SAYS_KERNEL (1ull << 35) /* it has that keyword */
#define OCLW__HABITS (OCLW__LOOPS | OCLW__HEAVY | OCLW__ACTS | OCLW__SAYS_KERNEL)
/* For each function, macro or type within reach, the bytes of its arrays as a power of two. */
#define OCLW__ARRAY_SHIFT 36
#define OCLW__ARRAYS (~0ull << OCLW__ARRAY_SHIFT)

/* Roles stay with their symbol. */
enum {
    OCLW__IS_KEYWORD = 1 << 0,   /* or a built-in type */
    OCLW__IS_MACRO = 1 << 1,     /* in any branch */
    OCLW__IS_PARAMETER = 1 << 2, /* OCLW__T_PARAMETER and those after it */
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
    OCLW__IS_IN_MACRO = 1 << 14,   /* written in a macro's body or arguments */
    OCLW__IS_STATIC = 1 << 15,     /* a macro that brings the keyword static */
    OCLW__IS_BUILT_IN = 1 << 16,   /* a work-item function that an edited kernel answers itself */
    OCLW__IS_NEEDED = 1 << 17,     /* by the kernel that is being edited */
    OCLW__IS_STATEMENT = 1 << 18,  /* a word that starts one, and is followed by a value */
    OCLW__IS_SET = 1 << 19,        /* surely defined or undefined by the program, so far */
    OCLW__IS_ASSUMED = 1 << 20,    /* taken not to be one of the driver's macros */
    OCLW__IS_TYPEDEF = 1 << 21,
    OCLW__IS_POINTER_TYPE = 1 << 22,
    OCLW__IS_STRUCT = 1 << 23,
    OCLW__IS_ENUM = 1 << 24,
    OCLW__IS_SURE = 1 << 25,    /* declared, or used in a head, in code that is surely compiled */
    OCLW__IS_IN_HEAD = 1 << 26, /* used where it may be the type of a kernel's parameter */
    OCLW__IS_CALLED = 1 << 27,  /* or named by a macro, which may call it */
    OCLW__IS_PURE = 1 << 28,    /* a built-in function that only calculates */
    OCLW__IS_RESTRICT = 1 << 29,
    OCLW__IS_FIXED = 1 << 30 /* a pointer that a macro declares `*const`, or that macro */
};

/* A name, a file or an item. */
typedef struct {
    const char *name; /* NULL for an item */
    oclw__trait_set traits;
    uint32_t roles;
    uint32_t users, params, stores; /* lists of ties; for the last, see stores.c */
    uint32_t macro;                 /* its last definition in `macros`, or 0 */
    union {
        oclw__token guard; /* of a file: the name in its #ifndef, or `once` */
        uint32_t current;  /* of a macro: the definition that it surely has now, or 0 */
        uint32_t function; /* of a function: its last definition in `functions` */
    } as;
    uint8_t defined;    /* an oclw__truth, at the line in hand */
    uint8_t stand_in;   /* the token for it, if it is a parameter of the #define in hand */
    bool gives_pointer; /* a function that returns one */
    uint8_t origins;    /* of parameters with this name, where the kernel is not known */
    uint8_t marks;      /* see stores.c */
    uint8_t strides[2]; /* of a variable in the kernel in hand; see habits.c */
} oclw__symbol;

/* A #define. */
typedef struct {
    oclw__token name;
    uint32_t earlier;   /* the one before it with that name, or 0 */
    uint32_t body, end; /* in the scanner's `bodies` */
    const char *text;   /* after the name; it starts with a parenthesis if there are parameters */
} oclw__macro;

/* A function's definition, in the scanner's `code`. */
typedef struct {
    const oclw__token *begin, *name, *close; /* `close` ends its parameters */
    const oclw__token *body, *end;           /* its braces */
    /* What a scan for the usual forms has found out about a kernel, and done to it. The last
     * definition holds this for all. */
    oclw__habits habits;
    size_t param_count; /* as its head seems to have */
    uint8_t dims;       /* in which it asks for its id */
    bool restricted, guarded;
} oclw__definition;

/* A link in one of a symbol's lists. Among `users`, the bits are the traits that may pass to that
 * user; among `params`, they say how the parameter is written. */
typedef struct {
    oclw__token symbol;
    uint32_t bits, next; /* 0 ends a list */
} oclw__tie;

/* Where a token stands in the bytes of its file. */
typedef struct {
    void *file;
    uint32_t start, end;
    bool has_pragma; /* it is followed by one that must come first in its block */
} oclw__spot;

typedef struct {
    oclw__token *items;
    oclw__spot *places; /* of each item, only during an edit and if they are from a file */
    size_t count, capacity, place_capacity;
} oclw__tokens;

typedef struct oclw__scanner {
    const oclw_allocator *heap;
    oclw_status status; /* once set, additions are dropped, so that one check is enough */
    const oclw__scan_desc *desc;
    oclw__scan *result;

    oclw__arena arena; /* for names, and the files' text */
    oclw__symbol *symbols;
    oclw__table *names; /* to the index of each one's symbol */
    oclw__tie *ties;    /* the first tie and the first macro stand for none */
    oclw__macro *macros;
    oclw__definition *functions;
    size_t symbol_count, tie_count, macro_count, function_count;
    size_t symbol_capacity, tie_capacity, macro_capacity, function_capacity, patch_capacity;

    /* The code, and each macro's body, lie between two OCLW__T_END: every token has neighbours. */
    oclw__tokens code, bodies;
    oclw__tokens pragmas; /* that belong to the code around them: the index of its next token */
    oclw__tokens line, stack;
    size_t bytes_read;
    unsigned pastes;  /* that have been looked into */
    bool trusting;    /* see oclw__scan_desc */
    bool editing;     /* tokens keep their places */
    oclw__spot place; /* of the token in hand */
    oclw__truth live; /* whether the compiler reads it */

    bool unsure;          /* a condition may have been evaluated wrongly */
    bool unseen;          /* the compiler may read text that the scan has not */
    bool declaring_macro; /* one has a semicolon outside all braces */
    bool tests_built_in;  /* a directive asks about, or undefines, a work-item function */
    bool half_edited;     /* an edit does not suit one of the kernel's definitions */
    bool tangled;         /* an item may not end where it seems to, so all count for every kernel */
    bool foreign;         /* there are names beyond ASCII, which can be spelled in several ways */
    bool missing;         /* an include was not found, in any branch */
    bool repeated;        /* a file was included again */
    bool embedded;        /* a file starts or ends inside an item */
    bool half_brace;      /* there is a % that could be pasted into %> */
    bool pragma_operator, odd_word;            /* _Pragma appears; a word of an odd pragma does */
    oclw__trait_set shared_traits, all_traits; /* of every kernel; of one that was not found */
    uint32_t array_bytes;                      /* of all private arrays together */
    unsigned shared_origins; /* of every parameter that a macro may have written */
} oclw__scanner;
