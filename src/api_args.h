/* -- What is behind the argument macros. Nothing below is for calling. ------------------------- */

#ifdef __GNUC__ /* Inlined, or gcc's note on how wide vectors are passed reaches every user. */
#define OCLW__INLINE static inline __attribute__((unused, always_inline))
#else
#define OCLW__INLINE static inline
#endif

typedef enum {
    OCLW__ARG_INVALID,
    OCLW__ARG_NUMBER,
    OCLW__ARG_BYTES,
    OCLW__ARG_BUFFER,
    OCLW__ARG_IMAGE,
    OCLW__ARG_SAMPLER,
    OCLW__ARG_LOCAL,
    OCLW__ARG_NULL,
    OCLW__ARG_RAW
} oclw__arg_kind;

/* Inline, and with the value left unset, an argument costs a few stores. */
OCLW__INLINE oclw_arg oclw__make_arg(oclw__arg_kind kind, void *object, oclw_access access,
                                     size_t size) {
    oclw_arg arg;
    arg.kind = (unsigned char)kind;
    arg.access = (unsigned char)access;
    arg.type = arg.lanes = 0;
    arg.split = false;
    arg.object = object;
    arg.size = size;
    arg.halo = 0;
    arg.value.bits = 0;
    return arg;
}

OCLW__INLINE oclw_arg oclw__make_number(oclw_type type, unsigned lanes, const void *value,
                                        size_t size) {
    oclw_arg arg = oclw__make_arg(OCLW__ARG_NUMBER, NULL, OCLW_READ, size);
    arg.type = (unsigned char)type;
    arg.lanes = (unsigned char)lanes;
    uint64_t bits = 0;
    memcpy(size <= sizeof bits ? (void *)&bits : arg.value.bytes, value, size);
    if (size <= sizeof bits) arg.value.bits = bits;
    return arg;
}

OCLW__INLINE oclw_arg oclw__make_buffer(oclw_buffer *buffer) {
    return oclw__make_arg(OCLW__ARG_BUFFER, buffer, OCLW_READ_WRITE, 0);
}

#if defined(__cplusplus) || (defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L)

/* clang-format off */
#define OCLW__INTEGER_TYPE(type) \
    ((oclw_type)(OCLW_TYPE_CHAR + ((type)-1 > 0) + (sizeof(type) == 8 ? 6 : (int)sizeof(type) / 2 * 2)))
#define OCLW__INTEGER(X, name, type) X(name, type, OCLW__INTEGER_TYPE(type), 1)

/* cl_float3 is cl_float4 by another name, and so on. */
#define OCLW__VECTORS(X, name, element) \
    X(name##2, cl_##name##2, element, 2) X(name##4, cl_##name##4, element, 4) \
    X(name##8, cl_##name##8, element, 8) X(name##16, cl_##name##16, element, 16)

#ifdef __APPLE__
#define OCLW__HALF_VECTORS(X)
#else
#define OCLW__HALF_VECTORS(X) OCLW__VECTORS(X, half, OCLW_TYPE_HALF)
#endif

/* All but char, which MSVC refuses beside signed char in one _Generic. */
#define OCLW__NUMBERS(X) \
    X(b, bool, OCLW_TYPE_UCHAR, 1) \
    OCLW__INTEGER(X, sc, signed char) OCLW__INTEGER(X, uc, unsigned char) \
    OCLW__INTEGER(X, s, short)        OCLW__INTEGER(X, us, unsigned short) \
    OCLW__INTEGER(X, i, int)          OCLW__INTEGER(X, ui, unsigned) \
    OCLW__INTEGER(X, l, long)         OCLW__INTEGER(X, ul, unsigned long) \
    OCLW__INTEGER(X, ll, long long)   OCLW__INTEGER(X, ull, unsigned long long) \
    X(f, float, OCLW_TYPE_FLOAT, 1)   X(d, double, OCLW_TYPE_DOUBLE, 1) \
    OCLW__VECTORS(X, char, OCLW_TYPE_CHAR)   OCLW__VECTORS(X, uchar, OCLW_TYPE_UCHAR) \
    OCLW__VECTORS(X, short, OCLW_TYPE_SHORT) OCLW__VECTORS(X, ushort, OCLW_TYPE_USHORT) \
    OCLW__VECTORS(X, int, OCLW_TYPE_INT)     OCLW__VECTORS(X, uint, OCLW_TYPE_UINT) \
    OCLW__VECTORS(X, long, OCLW_TYPE_LONG)   OCLW__VECTORS(X, ulong, OCLW_TYPE_ULONG) \
    OCLW__VECTORS(X, float, OCLW_TYPE_FLOAT) OCLW__VECTORS(X, double, OCLW_TYPE_DOUBLE) \
    OCLW__HALF_VECTORS(X)

/* It also takes gcc's bit-fields, which match no type in a _Generic. Unlike an integer parameter,
 * it makes a host pointer an error and not a warning. */
OCLW__INLINE oclw_arg oclw__takes_no_pointer_or_struct(long double value) {
    double real = (double)value;
    uint64_t natural = value >= 0 && value < 18446744073709551616.0L ? (uint64_t)value : 0;
    int64_t integer = value < 0 && value >= -9223372036854775808.0L ? (int64_t)value : 0;
    if (natural && (long double)natural >= value) return oclw_arg_number(OCLW_TYPE_ULONG, 1, &natural);
    if (integer && (long double)integer <= value) return oclw_arg_number(OCLW_TYPE_LONG, 1, &integer);
    return oclw_arg_number(OCLW_TYPE_DOUBLE, 1, &real);
}

OCLW__INLINE oclw_args oclw__args(const oclw_arg *items, size_t count) {
    oclw_args args = {items, count};
    return args;
}

OCLW__INLINE oclw_status oclw__run(oclw_kernel *kernel, oclw_range global, oclw_args args) {
    oclw_launch_desc desc = {global, {0, {0, 0, 0}}, {0, {0, 0, 0}}, NULL, false, NULL, 0, NULL};
    return oclw_launch(kernel, &desc, args);
}

OCLW__INLINE oclw_status oclw__run_as(oclw_kernel *kernel, oclw_launch_desc desc, oclw_args args) {
    return oclw_launch(kernel, &desc, args);
}

#ifdef __cplusplus
extern "C++" {
#include <type_traits>

#define OCLW__OVERLOAD(name, type, element, lanes) \
    OCLW__INLINE oclw_arg oclw__arg(const type &value) { return oclw__make_number(element, lanes, &value, sizeof value); }
OCLW__NUMBERS(OCLW__OVERLOAD)
OCLW__INTEGER(OCLW__OVERLOAD, c, char)
OCLW__INLINE oclw_arg oclw__arg(const long double &value) { return oclw__takes_no_pointer_or_struct(value); }
OCLW__INLINE oclw_arg oclw__arg(const oclw_arg &arg) { return arg; }
OCLW__INLINE oclw_arg oclw__arg(oclw_buffer *buffer) { return oclw__make_buffer(buffer); }
OCLW__INLINE oclw_arg oclw__arg(oclw_image *image) { return oclw_arg_image(image); }
OCLW__INLINE oclw_arg oclw__arg(oclw_sampler *sampler) { return oclw_arg_sampler(sampler); }
OCLW__INLINE oclw_arg oclw__arg(decltype(nullptr)) { return oclw_null(); }
oclw_arg oclw__arg(const volatile void *) = delete; /* or it would pass for a bool */

/* The float or double of a std::complex, which is known by its members to spare its header. */
template <class Type, class Part = typename Type::value_type, class = decltype(static_cast<const Type *>(nullptr)->imag())>
using oclw__complex_part = typename std::enable_if<std::is_floating_point<Part>::value && sizeof(Part) <= 8 &&
                                                   sizeof(Type) == 2 * sizeof(Part), Part>::type;

/* What any other type stands for. Of the overloads that fit, the one of the highest rank wins. */
template <int rank> struct oclw__rank : oclw__rank<rank - 1> {};
template <> struct oclw__rank<0> {};

template <class Type> static auto oclw__convert(const Type &value, oclw__rank<3>) -> decltype(oclw__arg(value)) {
    return oclw__arg(value);
}
template <class Enum, class = typename std::enable_if<std::is_enum<Enum>::value>::type>
static oclw_arg oclw__convert(const Enum &value, oclw__rank<2>) {
    return oclw__arg(static_cast<typename std::underlying_type<Enum>::type>(value));
}
template <class Complex, class Part = oclw__complex_part<Complex>, class = void>
static oclw_arg oclw__convert(const Complex &value, oclw__rank<2>) {
    return oclw__make_number(sizeof(Part) == 4 ? OCLW_TYPE_FLOAT : OCLW_TYPE_DOUBLE, 2, &value, sizeof value);
}
template <class Pointer, class = typename Pointer::element_type>
static auto oclw__convert(const Pointer &pointer, oclw__rank<2>) -> decltype(oclw__arg(pointer.get())) {
    return oclw__arg(pointer.get());
}

/* A span or a std::array would pass for a plain struct. */
template <class Type> static auto oclw__has_data(const Type *all) -> decltype(all->data(), all->size(), std::true_type());
std::false_type oclw__has_data(const volatile void *);

template <class Type> static oclw_arg oclw__convert(const Type &value, oclw__rank<1>) {
    static_assert((std::is_class<Type>::value || std::is_union<Type>::value) && std::is_trivially_copyable<Type>::value &&
                      !decltype(oclw__has_data(&value))::value,
                  "pass a kernel a buffer, image, sampler, number, enum, cl_ vector or plain struct; "
                  "for a container, array or pointer, pass oclw::wrap(rt, ...)");
    return oclw_bytes(&value, sizeof value);
}

template <size_t count> struct oclw__arg_list {
    oclw_arg items[count ? count : 1];
    operator oclw_args() const { return oclw__args(items, count); }
};

template <class... Types> static oclw__arg_list<sizeof...(Types)> oclw__list_of(const Types &...values) {
    return {{oclw__convert(values, oclw__rank<3>())...}};
}

template <class... Types>
static oclw_status oclw__run_with(oclw_kernel *kernel, oclw_range global, const Types &...values) {
    return oclw__run(kernel, global, oclw__list_of(values...));
}

template <class... Types>
static oclw_status oclw__run_with(oclw_kernel *kernel, const oclw_launch_desc &desc, const Types &...values) {
    return oclw_launch(kernel, &desc, oclw__list_of(values...));
}

template <class Size, class... Types, class = typename std::enable_if<std::is_arithmetic<Size>::value>::type>
static oclw_status oclw__run_with(oclw_kernel *, Size, const Types &...) {
    static_assert(!sizeof(Size), "a launch takes a range; pass oclw_1d(size)");
    return OCLW_ERROR_RANGE;
}
}

#define OCLW_ARG(...) oclw__convert(__VA_ARGS__, oclw__rank<3>())
#define OCLW_ARGS(...) static_cast<oclw_args>(oclw__list_of(__VA_ARGS__))
#define oclw_run(...) oclw__run_with(__VA_ARGS__)

#else
#define OCLW__CONSTRUCTOR(name, type, element, lanes) \
    OCLW__INLINE oclw_arg oclw__arg_##name(type value) { return oclw__make_number(element, lanes, &value, sizeof value); }
OCLW__NUMBERS(OCLW__CONSTRUCTOR)
OCLW__INTEGER(OCLW__CONSTRUCTOR, c, char)
OCLW__INLINE oclw_arg oclw__arg_itself(oclw_arg arg) { return arg; }

#define OCLW__CHOICE(name, type, element, lanes) type: oclw__arg_##name,
#define OCLW_ARG(value) \
    _Generic((value), OCLW__NUMBERS(OCLW__CHOICE) oclw_arg: oclw__arg_itself, \
             oclw_buffer *: oclw__make_buffer, oclw_image *: oclw_arg_image, \
             oclw_sampler *: oclw_arg_sampler, \
             default: _Generic((value), char: oclw__arg_c, default: oclw__takes_no_pointer_or_struct))(value)

/* Counting. An empty list looks like one argument, but only after it does () call OCLW__COMMA. */
#define OCLW__JOIN(a, b) OCLW__JOIN_NOW(a, b)
#define OCLW__JOIN_NOW(a, b) a##b
#define OCLW__COMMA(...) ,
#define OCLW__LENGTH(...) OCLW__65TH(__VA_ARGS__, \
    64, 63, 62, 61, 60, 59, 58, 57, 56, 55, 54, 53, 52, 51, 50, 49, 48, 47, 46, 45, 44, 43, 42, \
    41, 40, 39, 38, 37, 36, 35, 34, 33, 32, 31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, \
    18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, ~)
#define OCLW__65TH(\
    a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15, a16, a17, a18, a19, a20, \
    a21, a22, a23, a24, a25, a26, a27, a28, a29, a30, a31, a32, a33, a34, a35, a36, a37, a38, \
    a39, a40, a41, a42, a43, a44, a45, a46, a47, a48, a49, a50, a51, a52, a53, a54, a55, a56, \
    a57, a58, a59, a60, a61, a62, a63, a64, n, ...) n
#define OCLW__SHAPE(value) OCLW__JOIN(OCLW__LENGTH(OCLW__COMMA value), OCLW__LENGTH(OCLW__COMMA value ()))

#define OCLW_ARGS(...) OCLW__LIST(OCLW__LENGTH(__VA_ARGS__), __VA_ARGS__)
#define OCLW__LIST(n, ...) OCLW__JOIN(OCLW__LIST_, OCLW__SHAPE(OCLW__FIRST(__VA_ARGS__, ~)))(n, __VA_ARGS__)
#define OCLW__FIRST(first, ...) first
#define OCLW__LIST_12(n, ...) oclw__args(NULL, 0)
#define OCLW__LIST_11(n, ...) oclw__args((const oclw_arg[]){OCLW__JOIN(OCLW__MAP, n)(__VA_ARGS__)}, n)
#define OCLW__LIST_22 OCLW__LIST_11

/* With no arguments for the kernel, the range is the only one here. */
#define oclw_run(kernel, ...) OCLW__JOIN(OCLW__RUN_, OCLW__HAS_MORE(__VA_ARGS__))(kernel, __VA_ARGS__)
#define OCLW__HAS_MORE(...) OCLW__SHAPE(OCLW__SECOND(__VA_ARGS__, , ~))
#define OCLW__SECOND(first, second, ...) second
#define OCLW__RUNNER(global) _Generic((global), oclw_launch_desc: oclw__run_as, default: oclw__run)
#define OCLW__RUN_12(kernel, global) OCLW__RUNNER(global)(kernel, global, oclw__args(NULL, 0))
#define OCLW__RUN_11(kernel, global, ...) OCLW__RUNNER(global)(kernel, global, OCLW_ARGS(__VA_ARGS__))
#define OCLW__RUN_22 OCLW__RUN_11

#define OCLW__MAP1(a) OCLW_ARG(a)
#define OCLW__MAP2(a, ...) OCLW_ARG(a), OCLW__MAP1(__VA_ARGS__)
#define OCLW__MAP3(a, ...) OCLW_ARG(a), OCLW__MAP2(__VA_ARGS__)
#define OCLW__MAP4(a, ...) OCLW_ARG(a), OCLW__MAP3(__VA_ARGS__)
#define OCLW__MAP5(a, ...) OCLW_ARG(a), OCLW__MAP4(__VA_ARGS__)
#define OCLW__MAP6(a, ...) OCLW_ARG(a), OCLW__MAP5(__VA_ARGS__)
#define OCLW__MAP7(a, ...) OCLW_ARG(a), OCLW__MAP6(__VA_ARGS__)
#define OCLW__MAP8(a, ...) OCLW_ARG(a), OCLW__MAP7(__VA_ARGS__)
#define OCLW__MAP9(a, ...) OCLW_ARG(a), OCLW__MAP8(__VA_ARGS__)
#define OCLW__MAP10(a, ...) OCLW_ARG(a), OCLW__MAP9(__VA_ARGS__)
#define OCLW__MAP11(a, ...) OCLW_ARG(a), OCLW__MAP10(__VA_ARGS__)
#define OCLW__MAP12(a, ...) OCLW_ARG(a), OCLW__MAP11(__VA_ARGS__)
#define OCLW__MAP13(a, ...) OCLW_ARG(a), OCLW__MAP12(__VA_ARGS__)
#define OCLW__MAP14(a, ...) OCLW_ARG(a), OCLW__MAP13(__VA_ARGS__)
#define OCLW__MAP15(a, ...) OCLW_ARG(a), OCLW__MAP14(__VA_ARGS__)
#define OCLW__MAP16(a, ...) OCLW_ARG(a), OCLW__MAP15(__VA_ARGS__)
#define OCLW__MAP17(a, ...) OCLW_ARG(a), OCLW__MAP16(__VA_ARGS__)
#define OCLW__MAP18(a, ...) OCLW_ARG(a), OCLW__MAP17(__VA_ARGS__)
#define OCLW__MAP19(a, ...) OCLW_ARG(a), OCLW__MAP18(__VA_ARGS__)
#define OCLW__MAP20(a, ...) OCLW_ARG(a), OCLW__MAP19(__VA_ARGS__)
#define OCLW__MAP21(a, ...) OCLW_ARG(a), OCLW__MAP20(__VA_ARGS__)
#define OCLW__MAP22(a, ...) OCLW_ARG(a), OCLW__MAP21(__VA_ARGS__)
#define OCLW__MAP23(a, ...) OCLW_ARG(a), OCLW__MAP22(__VA_ARGS__)
#define OCLW__MAP24(a, ...) OCLW_ARG(a), OCLW__MAP23(__VA_ARGS__)
#define OCLW__MAP25(a, ...) OCLW_ARG(a), OCLW__MAP24(__VA_ARGS__)
#define OCLW__MAP26(a, ...) OCLW_ARG(a), OCLW__MAP25(__VA_ARGS__)
#define OCLW__MAP27(a, ...) OCLW_ARG(a), OCLW__MAP26(__VA_ARGS__)
#define OCLW__MAP28(a, ...) OCLW_ARG(a), OCLW__MAP27(__VA_ARGS__)
#define OCLW__MAP29(a, ...) OCLW_ARG(a), OCLW__MAP28(__VA_ARGS__)
#define OCLW__MAP30(a, ...) OCLW_ARG(a), OCLW__MAP29(__VA_ARGS__)
#define OCLW__MAP31(a, ...) OCLW_ARG(a), OCLW__MAP30(__VA_ARGS__)
#define OCLW__MAP32(a, ...) OCLW_ARG(a), OCLW__MAP31(__VA_ARGS__)
#define OCLW__MAP33(a, ...) OCLW_ARG(a), OCLW__MAP32(__VA_ARGS__)
#define OCLW__MAP34(a, ...) OCLW_ARG(a), OCLW__MAP33(__VA_ARGS__)
#define OCLW__MAP35(a, ...) OCLW_ARG(a), OCLW__MAP34(__VA_ARGS__)
#define OCLW__MAP36(a, ...) OCLW_ARG(a), OCLW__MAP35(__VA_ARGS__)
#define OCLW__MAP37(a, ...) OCLW_ARG(a), OCLW__MAP36(__VA_ARGS__)
#define OCLW__MAP38(a, ...) OCLW_ARG(a), OCLW__MAP37(__VA_ARGS__)
#define OCLW__MAP39(a, ...) OCLW_ARG(a), OCLW__MAP38(__VA_ARGS__)
#define OCLW__MAP40(a, ...) OCLW_ARG(a), OCLW__MAP39(__VA_ARGS__)
#define OCLW__MAP41(a, ...) OCLW_ARG(a), OCLW__MAP40(__VA_ARGS__)
#define OCLW__MAP42(a, ...) OCLW_ARG(a), OCLW__MAP41(__VA_ARGS__)
#define OCLW__MAP43(a, ...) OCLW_ARG(a), OCLW__MAP42(__VA_ARGS__)
#define OCLW__MAP44(a, ...) OCLW_ARG(a), OCLW__MAP43(__VA_ARGS__)
#define OCLW__MAP45(a, ...) OCLW_ARG(a), OCLW__MAP44(__VA_ARGS__)
#define OCLW__MAP46(a, ...) OCLW_ARG(a), OCLW__MAP45(__VA_ARGS__)
#define OCLW__MAP47(a, ...) OCLW_ARG(a), OCLW__MAP46(__VA_ARGS__)
#define OCLW__MAP48(a, ...) OCLW_ARG(a), OCLW__MAP47(__VA_ARGS__)
#define OCLW__MAP49(a, ...) OCLW_ARG(a), OCLW__MAP48(__VA_ARGS__)
#define OCLW__MAP50(a, ...) OCLW_ARG(a), OCLW__MAP49(__VA_ARGS__)
#define OCLW__MAP51(a, ...) OCLW_ARG(a), OCLW__MAP50(__VA_ARGS__)
#define OCLW__MAP52(a, ...) OCLW_ARG(a), OCLW__MAP51(__VA_ARGS__)
#define OCLW__MAP53(a, ...) OCLW_ARG(a), OCLW__MAP52(__VA_ARGS__)
#define OCLW__MAP54(a, ...) OCLW_ARG(a), OCLW__MAP53(__VA_ARGS__)
#define OCLW__MAP55(a, ...) OCLW_ARG(a), OCLW__MAP54(__VA_ARGS__)
#define OCLW__MAP56(a, ...) OCLW_ARG(a), OCLW__MAP55(__VA_ARGS__)
#define OCLW__MAP57(a, ...) OCLW_ARG(a), OCLW__MAP56(__VA_ARGS__)
#define OCLW__MAP58(a, ...) OCLW_ARG(a), OCLW__MAP57(__VA_ARGS__)
#define OCLW__MAP59(a, ...) OCLW_ARG(a), OCLW__MAP58(__VA_ARGS__)
#define OCLW__MAP60(a, ...) OCLW_ARG(a), OCLW__MAP59(__VA_ARGS__)
#define OCLW__MAP61(a, ...) OCLW_ARG(a), OCLW__MAP60(__VA_ARGS__)
#define OCLW__MAP62(a, ...) OCLW_ARG(a), OCLW__MAP61(__VA_ARGS__)
#define OCLW__MAP63(a, ...) OCLW_ARG(a), OCLW__MAP62(__VA_ARGS__)
#define OCLW__MAP64(a, ...) OCLW_ARG(a), OCLW__MAP63(__VA_ARGS__)
#endif
/* clang-format on */

#else /* These are undeclared, so that the compiler's error gives the advice. */
#define OCLW_ARG(...) oclw_needs_C11_for_OCLW_ARG__on_MSVC_pass_std_c11
#define OCLW_ARGS(...) oclw_needs_C11_for_OCLW_ARGS__on_MSVC_pass_std_c11
#define oclw_run(...) oclw_needs_C11_for_oclw_run__on_MSVC_pass_std_c11
#endif
