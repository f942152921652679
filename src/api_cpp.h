/* == C++ ==========================================================================================
 *
 * Owners, typed buffers and an exception, for C++11 and later. They stand in for handles in any C
 * call, and fail as those calls do: only oclw::check throws.
 *
 *     oclw::runtime rt(oclw_open(nullptr));
 *     oclw::buffer<float> y = oclw::wrap(rt, numbers);
 *     oclw_run(kernel, oclw_1d(y.size()), y, 2.0);
 *     oclw::sort(y, OCLW_OPTIONS(oclw_sort_desc, _.descending = true));
 *     float largest = oclw::check(y.read())[0]; */

#ifdef __cplusplus
extern "C++" {
#include <stdexcept>

/* A desc with these fields set, for a call that takes it or its address. They may come in any
 * order. A temporary among the values, such as a std::string, does not last until the call. */
#define OCLW_OPTIONS(Desc, ...)  \
    [&] {                        \
        ::oclw::options<Desc> _; \
        __VA_ARGS__;             \
        return _;                \
    }()

namespace oclw {
#ifdef OCLW_STATIC /* or the linker would merge the templates of two copies */
inline namespace {
#endif

/* A desc that starts as zeros. */
template <class Desc> struct options : Desc {
    options() : Desc() {}
    operator const Desc *() const { return this; }
};

struct error : std::runtime_error {
    oclw_status status;
    explicit error(oclw_status why) : std::runtime_error(oclw_error_message()), status(why) {}
};

#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
/* Throws for a failed status, or for a handle, owner or span that is null; else passes it on. */
static inline void check(oclw_status status) {
    if (status) throw error(status);
}
template <class Result> static Result check(Result &&result) {
    if (!result) throw error(oclw_error_status() ? oclw_error_status() : OCLW_ERROR_NULL_HANDLE);
    return static_cast<Result &&>(result);
}
#endif

template <class Handle> struct oclw__traits;

/* Frees its handle, unless oclw_close has done so first: that leaves every owner null. */
template <class Handle> class owner {
    using traits = oclw__traits<Handle>;
    oclw__owner held = {};

  public:
    owner() = default;
    explicit owner(Handle *handle) { oclw__own(&held, traits::kind, handle); }
    owner(owner &&other) noexcept : owner(other.release()) {}
    owner &operator=(owner &&other) noexcept {
        reset(other.release());
        return *this;
    }
    ~owner() { reset(); }

    Handle *get() const { return static_cast<Handle *>(held.handle); }
    operator Handle *() const { return get(); }
    /* Gives up the handle, which is then yours to free. */
    Handle *release() {
        Handle *handle = get();
        oclw__own(&held, traits::kind, nullptr);
        return handle;
    }
    /* Frees the handle now, and returns the status that a destructor cannot. */
    oclw_status reset(Handle *next = nullptr) {
        Handle *last = release();
        oclw__own(&held, traits::kind, next);
        return last ? traits::end(last) : oclw_error_status();
    }
};

#define OCLW__OWNER(name, Handle, free_it, its_kind)                 \
    template <> struct oclw__traits<Handle> {                        \
        static constexpr oclw__handle_kind kind = its_kind;          \
        static oclw_status end(Handle *it) { return ::free_it(it); } \
    };                                                               \
    using name = owner<Handle>;
OCLW__OWNER(runtime, oclw_runtime, oclw_close, OCLW__RUNTIME_HANDLE)
OCLW__OWNER(program, oclw_program, oclw_program_free, OCLW__PROGRAM_HANDLE)
OCLW__OWNER(queue, oclw_queue, oclw_queue_free, OCLW__QUEUE_HANDLE)
OCLW__OWNER(event, oclw_event, oclw_event_free, OCLW__EVENT_HANDLE)
OCLW__OWNER(image, oclw_image, oclw_image_free, OCLW__MEMORY_HANDLE)
OCLW__OWNER(any_buffer, oclw_buffer, oclw_buffer_free, OCLW__MEMORY_HANDLE)

/* These would leave the owner to free its handle again. */
void oclw_program_free(const program &call_its_reset_instead) = delete;
void oclw_queue_free(const queue &call_its_reset_instead) = delete;
void oclw_event_free(const event &call_its_reset_instead) = delete;
void oclw_image_free(const image &call_its_reset_instead) = delete;
void oclw_buffer_free(const any_buffer &call_its_reset_instead) = delete;

/* Elements on the host, for as long as oclw_buffer_host says. Null and empty after a failure. */
template <class T> struct span {
    T *first;
    size_t count;
    T *data() const { return first; }
    size_t size() const { return count; }
    T *begin() const { return first; }
    T *end() const { return first + count; }
    T &operator[](size_t index) const { return first[index]; }
    explicit operator bool() const { return first != nullptr; }
};

/* Counts in elements. Launches and algorithms check T, as they do a wrapped array's type. */
template <class T> class buffer : public any_buffer {
    static_assert(std::is_trivially_copyable<T>::value && !std::is_pointer<T>::value,
                  "an oclw::buffer holds numbers, cl_ vectors or plain structs");
    template <class Seen> span<Seen> on_host(oclw_access access) const {
        Seen *first = static_cast<Seen *>(oclw_buffer_host(get(), access));
        return {first, first ? size() : 0};
    }

  public:
    buffer() = default;
    /* Takes over a buffer that a C call has made. */
    explicit buffer(oclw_buffer *handle)
        : any_buffer(oclw__typed_like(handle, static_cast<T *>(nullptr))) {}
    buffer(oclw_runtime *rt, size_t count) : buffer(oclw_buffer_alloc(rt, bytes(count))) {}

    /* A count that overflows gives a size that every call refuses. */
    static size_t bytes(size_t count) {
        return count <= SIZE_MAX / sizeof(T) ? count * sizeof(T) : SIZE_MAX;
    }
    size_t size() const { return get() ? oclw_buffer_size(get()) / sizeof(T) : 0; }
    buffer slice(size_t first, size_t count) const {
        return buffer(oclw_buffer_slice(get(), bytes(first), bytes(count)));
    }
    /* oclw_buffer_host, with each kind of access. */
    span<const T> read() const { return on_host<const T>(OCLW_READ); }
    span<T> read_write() const { return on_host<T>(OCLW_READ_WRITE); }
    span<T> overwrite() const { return on_host<T>(OCLW_OVERWRITE); }
};

/* The elements of an array or a container. Given 0, the last overload is the worst match. */
template <class T, size_t count> static span<T> oclw__elements(T (&all)[count], int) {
    return {all, count};
}
template <class Container>
static auto oclw__elements(Container &all, int)
    -> span<typename std::remove_reference<decltype(*all.data())>::type> {
    return {all.data(), static_cast<size_t>(all.size())};
}
template <class Other> static span<char> oclw__elements(Other &, long) {
    static_assert(sizeof(Other) == 0,
                  "pass an array, a container with data() and size(), or a pointer and a count");
    return {};
}

/* A buffer over your elements, which must outlive it and stay where they are. */
template <class T> static buffer<T> wrap(oclw_runtime *rt, T *first, size_t count) {
    return buffer<T>((oclw_buffer_wrap)(rt, first, buffer<T>::bytes(count)));
}
template <class T> static buffer<const T> wrap(oclw_runtime *rt, const T *first, size_t count) {
    return buffer<const T>((oclw_buffer_wrap_const)(rt, first, buffer<T>::bytes(count)));
}
template <class Container>
static auto wrap(oclw_runtime *rt, Container &&all)
    -> decltype(oclw::wrap(rt, oclw::oclw__elements(all, 0).first, 0)) {
    static_assert(std::is_reference<Container>::value,
                  "a temporary would not outlive its buffer; name it, or pass oclw::from_copy");
    auto elements = oclw::oclw__elements(all, 0);
    return oclw::wrap(rt, elements.first, elements.count);
}

/* A buffer with a copy of your elements. */
template <class T> static buffer<T> from_copy(oclw_runtime *rt, const T *first, size_t count) {
    return buffer<T>((oclw_buffer_from_copy)(rt, first, buffer<T>::bytes(count)));
}
template <class Container>
static auto from_copy(oclw_runtime *rt, const Container &all)
    -> decltype(oclw::from_copy(rt, oclw::oclw__elements(all, 0).first, 0)) {
    auto elements = oclw::oclw__elements(all, 0);
    return oclw::from_copy(rt, elements.first, elements.count);
}

/* OCLW_TYPE_OTHER for all but numbers. */
template <class T> static constexpr oclw_type type_of() {
    using Integer = typename std::conditional<std::is_integral<T>::value, T, int>::type;
    return std::is_same<const T, const float>::value    ? OCLW_TYPE_FLOAT
           : std::is_same<const T, const double>::value ? OCLW_TYPE_DOUBLE
           : std::is_same<const T, const bool>::value   ? OCLW_TYPE_UCHAR
           : std::is_integral<T>::value                 ? OCLW__INTEGER_TYPE(Integer)
                                                        : OCLW_TYPE_OTHER;
}

#ifndef OCLW_NO_ALGORITHMS
/* The algorithms, which take `type` and `result_type` from the buffers. For vectors and structs,
 * set the desc's `element` and `result`. */

template <class T> static oclw_arg array(const buffer<T> &elements) {
    return oclw_array(elements, type_of<T>());
}
template <class To, class From>
static oclw_status map(const buffer<To> &to, const buffer<From> &from, const char *expression,
                       oclw_map_desc desc = {}) {
    desc.result_type = type_of<To>();
    return oclw_map(to, from, type_of<From>(), expression, &desc);
}
template <class To>
static oclw_status map(const buffer<To> &to, const char *expression, oclw_map_desc desc = {}) {
    return oclw_map(to, nullptr, type_of<To>(), expression, &desc);
}
template <class To, class From>
static oclw_status reduce(const buffer<To> &to, const buffer<From> &from,
                          oclw_reduce_desc desc = {}) {
    desc.result_type = type_of<To>();
    return oclw_reduce(to, from, type_of<From>(), &desc);
}
template <class To, class From>
static oclw_status scan(const buffer<To> &to, const buffer<From> &from, oclw_scan_desc desc = {}) {
    desc.result_type = type_of<To>();
    return oclw_scan(to, from, type_of<From>(), &desc);
}
template <class To, class From>
static oclw_status select(const buffer<To> &to, const buffer<cl_ulong> &count,
                          const buffer<From> &from, const char *condition,
                          oclw_select_desc desc = {}) {
    return oclw_select(to, count, from, type_of<From>(), condition, &desc);
}
template <class To, class From>
static oclw_status histogram(const buffer<To> &to, const buffer<From> &from,
                             const char *bin = nullptr, oclw_histogram_desc desc = {}) {
    desc.result_type = type_of<To>();
    return oclw_histogram(to, from, type_of<From>(), bin, &desc);
}
template <class Key>
static oclw_status sort(const buffer<Key> &keys, oclw_buffer *values, oclw_sort_desc desc = {}) {
    return oclw_sort(keys, values, type_of<Key>(), &desc);
}
template <class Key> static oclw_status sort(const buffer<Key> &keys, oclw_sort_desc desc = {}) {
    return oclw::sort(keys, nullptr, desc);
}
template <class To, class From, class Index>
static oclw_status gather(const buffer<To> &to, const buffer<From> &from,
                          const buffer<Index> &indices, oclw_command_desc desc = {}) {
    static_assert(std::is_same<const To, const From>::value, "oclw::gather does not convert");
    return oclw_gather(to, from, sizeof(From), indices, type_of<Index>(), &desc);
}
#endif

#ifdef OCLW_STATIC
}
#endif
} // namespace oclw
}
#endif
