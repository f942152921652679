/* -- Behind the calls that take an array. Nothing here is for calling -----------------------------
 *
 * In C11 and C++ those calls are also macros, which tell the buffer what its pointer points to. A
 * launch can then refuse a double[] for a float *. Bytes, structs and void say nothing. */

#if defined(__cplusplus) || (defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L)

/* clang-format off */
#define OCLW__ELEMENTS(X) \
    X(f, float, OCLW_TYPE_FLOAT, 1) OCLW__VECTORS(X, float, OCLW_TYPE_FLOAT) \
    X(d, double, OCLW_TYPE_DOUBLE, 1) OCLW__VECTORS(X, double, OCLW_TYPE_DOUBLE) \
    OCLW__INTEGER(X, s, short)      OCLW__INTEGER(X, us, unsigned short) \
    OCLW__INTEGER(X, i, int)        OCLW__INTEGER(X, ui, unsigned) \
    OCLW__INTEGER(X, l, long)       OCLW__INTEGER(X, ul, unsigned long) \
    OCLW__INTEGER(X, ll, long long) OCLW__INTEGER(X, ull, unsigned long long)

#ifdef __cplusplus
extern "C++" {
struct oclw__element { oclw_type type; size_t lanes; };

#define OCLW__ELEMENT_OVERLOAD(name, type, element, lanes) \
    OCLW__INLINE oclw__element oclw__element_of(const type *) { return {element, lanes}; }
OCLW__ELEMENTS(OCLW__ELEMENT_OVERLOAD)
OCLW__INLINE oclw__element oclw__element_of(const void *) { return {OCLW_TYPE_OTHER, 0}; }
template <class Complex, class Part = oclw__complex_part<Complex>>
static oclw__element oclw__element_of(const Complex *) {
    return {oclw__element_of(static_cast<const Part *>(nullptr)).type, 2};
}
template <class Type, size_t count> static oclw__element oclw__element_of(const Type (*rows)[count]) {
    oclw__element cell = oclw__element_of(static_cast<const Type *>(static_cast<const void *>(rows)));
    return {cell.type, cell.lanes * count};
}
template <class Type> static oclw_buffer *oclw__typed_like(oclw_buffer *buffer, Type *host) {
    oclw__element element = oclw__element_of(host);
    return oclw__buffer_typed(buffer, element.type, element.lanes);
}

template <class Void> struct oclw__array_call {
    oclw_buffer *(*call)(oclw_runtime *, Void *, size_t);
    oclw_buffer *operator()(oclw_runtime *rt, Void *host, size_t size) const {
        return oclw_buffer_typed(call(rt, host, size), OCLW_TYPE_OTHER);
    }
    template <class Type> oclw_buffer *operator()(oclw_runtime *rt, Type *host, size_t size) const {
        return oclw__typed_like(call(rt, host, size), host);
    }
};

template <class Void>
static oclw__array_call<Void> oclw__array(oclw_buffer *(*call)(oclw_runtime *, Void *, size_t)) {
    return {call};
}
}

#define OCLW__ARRAY(call, ...) oclw__array(call)(__VA_ARGS__)

#else
/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a type */
#define OCLW__ELEMENT_CHOICE(name, type, element, lanes) type *: element, const type *: element,
/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a type */
#define OCLW__LANES_CHOICE(name, type, element, lanes) type *: lanes, const type *: lanes,

#if defined(__STDC_NO_COMPLEX__) || defined(_MSC_VER)
#define OCLW__COMPLEX_ELEMENTS(X)
#else
#define OCLW__COMPLEX_ELEMENTS(X) X(cf, float _Complex, OCLW_TYPE_FLOAT, 2) X(cd, double _Complex, OCLW_TYPE_DOUBLE, 2)
#endif

#define OCLW__BY_ELEMENT(host, X, otherwise) \
    _Generic((host), OCLW__ELEMENTS(X) OCLW__COMPLEX_ELEMENTS(X) default: (otherwise))

/* A compound literal's commas make more than three arguments, and then the type goes unseen. */
#define OCLW__ARRAY(call, ...) OCLW__JOIN(OCLW__ARRAY_, OCLW__SHAPE(OCLW__FOURTH(__VA_ARGS__, , ~)))(call, __VA_ARGS__)
#define OCLW__FOURTH(first, second, third, fourth, ...) fourth
#define OCLW__ARRAY_12(call, rt, host, size) \
    oclw__buffer_typed((call)(rt, host, size), OCLW__BY_ELEMENT(host, OCLW__ELEMENT_CHOICE, OCLW_TYPE_OTHER), \
                       OCLW__BY_ELEMENT(host, OCLW__LANES_CHOICE, 0))
#define OCLW__ARRAY_11(call, ...) oclw_buffer_typed((call)(__VA_ARGS__), OCLW_TYPE_OTHER)
#define OCLW__ARRAY_22 OCLW__ARRAY_11
#endif
/* clang-format on */

#define oclw_buffer_wrap(...) OCLW__ARRAY(oclw_buffer_wrap, __VA_ARGS__)
#define oclw_buffer_wrap_const(...) OCLW__ARRAY(oclw_buffer_wrap_const, __VA_ARGS__)
#define oclw_buffer_from_copy(...) OCLW__ARRAY(oclw_buffer_from_copy, __VA_ARGS__)

#endif
