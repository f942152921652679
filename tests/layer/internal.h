/* What the layer's files share. One lock guards all state, and is never held across a call into the
 * driver or the application. Functions here expect it held, unless they say "unlocked". */
#ifndef STRICT_INTERNAL_H
#define STRICT_INTERNAL_H

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_layer.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>

#include "functions.h"
#include "strict.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define POISON_LIMIT ((size_t)64 << 20)

/* The three parameters that end every clEnqueue call, and those that end every query. */
#define EVENT_PARAMETERS cl_uint waits, const cl_event *wait_list, cl_event *event
#define INFO_PARAMETERS size_t room, void *value, size_t *size_ret
#define INFO_ARGUMENTS room, value, size_ret

#define X(name, error) FN_##name,
typedef enum function { FUNCTIONS(X) FUNCTION_COUNT } function;
#undef X

#define X(name, error) extern __typeof__(name) layer_##name;
FUNCTIONS(X)
#undef X

/* ---- layer.c ---- */

extern cl_icd_dispatch driver;
extern uint64_t options[STRICT_OPTIONS];
extern uint64_t epoch; /* rises with each reset, so that marks left on objects expire; never 0 */
void lock(void);
void unlock(void);

/* ---- util.c: needs no lock ---- */

void *allocate(size_t size); /* zeroed; aborts when memory runs out */
void *duplicate(const void *bytes, size_t size);
void *grow(void *items, size_t count, size_t *capacity, size_t item_size);
cl_int give_info(const void *bytes, size_t size, INFO_PARAMETERS);
void *give_handle(void *handle, cl_int error, cl_int *error_ret);

#define LIST(type)              \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }
#define APPEND(list, item)                                                                       \
    do {                                                                                         \
        (list).items = grow((list).items, (list).count, &(list).capacity, sizeof *(list).items); \
        (list).items[(list).count++] = (item);                                                   \
    } while (0)

/* ---- calls.c ---- */

cl_int enter(function called); /* unlocked: counts the call, and gives the fault planned for it */
const char *function_name(function called);
void calls_reset(void);
uint64_t api_calls(const char *name);
void api_inject(strict_fault fault);

/* ---- tally.c ---- */

extern uint64_t counters[STRICT_COUNTERS];
void report(strict_report kind, function called, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void tally_launch(const strict_launch *launch);
void tally_reset(void);
uint64_t api_reports(strict_report kind);
uint64_t api_take_reports(char *text, size_t size);
uint64_t api_count(strict_counter counter);
strict_launch api_launch(unsigned back);

/* ---- answers.c, platforms.c: unlocked, but for the resets ---- */

#define NO_TARGET (-2)
/* True if the answer is made up; `error` then holds the result of the query. */
bool made_up_answer(strict_query query, int target, cl_uint parameter, INFO_PARAMETERS,
                    cl_int *error);
bool made_up_limit(strict_query query, cl_device_id device, cl_uint parameter, void *value,
                   size_t size);
bool any_answers(void);
void answers_become_defaults(void);
void answers_reset(void);
void api_answer(strict_query query, int target, cl_uint parameter, const void *value, size_t size);
void api_refuse(strict_query query, int target, cl_uint parameter, cl_int error);

bool is_made_up(const void *platform_or_device);
int device_target(cl_device_id device);
cl_int device_info(cl_device_id device, cl_device_info what, INFO_PARAMETERS);
void platforms_reset(void);
int api_add_platform(unsigned devices);
cl_platform_id first_real_platform(void);
cl_device_id first_real_device(void);

/* ---- profiles.c: unlocked, but for the reset ---- */

typedef struct profile {
    const char *name, *platform, *vendor, *device;
    const char *version; /* NULL keeps the real one */
    const char *beside;  /* a profile that is listed too, for the same GPU, and cannot be used */
    cl_uint vendor_id, units, alignment;
    size_t max_group, max_side, group_multiple;
    cl_ulong local_memory;
    bool unified, has_double, has_svm, has_out_of_order;

    size_t wrap_multiple; /* a wrap stays in its array if this divides address and size; 0: never */
    bool runs_required_groups; /* reqd_work_group_size may exceed the device's largest group */
    bool narrow_ranges;        /* a global size must fit 32 bits */
    bool mapped_wraps_pin, refuses_null_buffer, compiles_per_shape, flushes_cost;
    bool finish_locks;     /* clFinish holds a lock that every other call on the queue needs */
    bool gl_release_waits; /* releasing an object to OpenGL first finishes the queue */
    bool counts_ticks;     /* event times are in units of 125/3 ns */
    const char *preamble;  /* goes before every source */
} profile;

extern const profile *imitated; /* all zeros if there is none; read it locked */
void profiles_reset(void);
void imitate_as_told(void);
void api_imitate(const char *name, int alone);
const char *api_profile(void);
void api_share_with_gl(cl_mem handle, int shared);

/* ---- clocks.c ---- */

typedef struct tick {
    size_t lane;
    uint64_t step;
} tick;
typedef LIST(tick) vclock;

size_t lane_take(bool is_gate);
void lane_give_back(size_t index);
tick lane_last(size_t index);
tick lane_advance(size_t index);
bool tick_done(tick at);
bool vclock_has(const vclock *clock, tick at);
bool vclock_gated(const vclock *clock);
void vclock_add(vclock *clock, tick at);
void vclock_join(vclock *clock, const vclock *other);
void vclock_observe(const vclock *clock);

/* ---- regions.c: needs no lock ---- */

/* A box of bytes, in a memory object or in the host's address space. */
typedef struct region {
    size_t start, width, rows, slices, row_pitch, slice_pitch;
} region;

region region_span(size_t start, size_t size);
/* Pitches of 0 mean tightly packed; a missing origin or extent gives an empty region. */
region region_box(const size_t *origin, const size_t *extent, size_t element, size_t row_pitch,
                  size_t slice_pitch);
size_t region_bytes(const region *box);
size_t region_end(const region *box);
bool regions_overlap(const region *a, const region *b);
bool region_covers(const region *outer, const region *inner);

/* ---- ranges.c ---- */

typedef struct range {
    uintptr_t start, end, subtree_end;
    struct range *child[2];
    struct memory *owner;
} range;

range range_of(struct memory *owner, const void *start);
void ranges_insert(range **tree, range *node);
void ranges_remove(range **tree, range *node);
void ranges_visit(range *tree, uintptr_t start, uintptr_t end,
                  void (*visit)(struct memory *found, void *data), void *data);

/* ---- races.c ---- */

typedef struct footprint {
    region where;
    bool writes;
    function called;
    tick at;
} footprint;
typedef LIST(footprint) history;

/* `past` is NULL for host memory. `after` holds the new command and all that precedes it. */
void races_check(history *past, const footprint *next, const vclock *after);
bool history_busy(const history *past);
void races_settle(void);
void races_reset(void);

/* ---- objects.c ---- */

/* In the order of the STRICT_LIVE_ counters. */
typedef enum object_kind { CONTEXT, QUEUE, MEM, PROGRAM, KERNEL, EVENT, SAMPLER, SVM } object_kind;

/* The head of each record. An object ends when it has neither references nor children; its record
 * stays for as long as something links to it. */
typedef struct object {
    void *handle;
    object_kind kind;
    size_t references, children, links;
    bool ended;
    struct object *parent, *next;
    struct context *context;
    void (*on_end)(struct object *self, function called);
    void (*on_free)(struct object *self);
} object;

void *object_add(object_kind of, void *handle, size_t record_size, void *parent);
void *object_find(object_kind of, const void *handle);
void *object_require(object_kind of, const void *handle,
                     function called); /* reports a stale handle */
void report_stale(object_kind of, const void *handle, function called);
void *object_link(void *record);
void object_unlink(void *record);
void object_release(object *self, function called);

/* ---- contexts.c ---- */

typedef struct context {
    object base;
    cl_device_id *devices;
    size_t device_count;
    uint64_t crash_epoch;
} context;

typedef struct queue {
    object base;
    cl_device_id device;
    bool in_order;
    LIST(size_t) lanes;
    vclock all, barrier; /* everything enqueued; what any further command comes after */
    uint64_t enqueued, flushed, crash_epoch;
    unsigned callers;
} queue;

/* Unlocked. NULL if unknown. Its devices may be read for as long as the caller keeps it alive. */
context *context_find(cl_context handle);
cl_int enter_context(function called, cl_context handle); /* `enter`, and checks the handle */
void queue_mark_flushed(queue *self, uint64_t position);
bool queue_take_crash(queue *self); /* whether a wait on it fails now */

/* ---- memory.c ---- */

typedef struct mapping {
    struct memory *owner;
    void *pointer;
    cl_map_flags flags;
    region where;
    size_t origin[3], extent[3];
} mapping;

/* A buffer, an image or an SVM allocation. Views share the state of their root. */
typedef struct memory {
    object base;
    struct memory *root;
    size_t offset, size; /* within the root */
    cl_mem_flags flags;  /* as the application sees them */
    char *array;         /* its first byte in the wrapped array, if the root is a wrap */
    cl_mem_object_type type;
    size_t element, row_pitch, slice_pitch; /* of an image; a 1D array's layers count as rows */
    LIST(mapping) mappings;

    range place; /* of a wrap or an SVM allocation, in the host's memory */
    history past;
    size_t device_bytes, overlaps, arguments;
    uint64_t upload_epoch; /* when its creation was counted as an upload; 0 once it is used */
    bool charged;
    bool gl_shared, gl_acquired;
    bool on_host; /* the imitated driver would keep this wrap in its array */
} memory;

/* A new buffer or image with storage of its own. */
typedef struct creation {
    function called;
    context *owner;
    cl_mem_flags flags;
    void *array;
    region layout; /* of the array */

    cl_mem_flags driver_flags;
    void *contents, *scratch; /* the caller frees the scratch */
} creation;

memory *memory_add(object_kind of, void *handle, void *parent, size_t size);
bool memory_fits(size_t bytes);
void memory_charge(memory *root);
bool exceeds_allocation_limit(const context *owner, size_t size); /* unlocked */
memory *memory_add_view(cl_mem handle, memory *parent, size_t offset, size_t size,
                        cl_mem_flags flags);
memory *memory_add_root(cl_mem handle, const creation *plan);
/* Unlocked: applies the limits, and picks the flags and contents that the driver will get. */
cl_int creation_prepare(creation *plan);

/* ---- images.c, wraps.c, svm.c ---- */

region image_region(const memory *image, const size_t *origin, const size_t *extent);
region image_host_region(const memory *image, const size_t *extent, size_t row_pitch,
                         size_t slice_pitch);
void wrap_begin(memory *self, void *array, function called);
void wrap_end(memory *self, function called);
bool wrap_is_mapped_over(const region *host);
memory *svm_find(const void *pointer);

/* ---- commands.c ---- */

typedef struct use {
    memory *target; /* NULL for host memory */
    region where;   /* within the root */
    bool writes;
} use;

/* An enqueue is: command_open, which locks; the use_ calls; command_admit, which unlocks; the
 * driver's call if admitted, never blocking and with DRIVER_EVENTS; and command_close. */
typedef struct command {
    function called;
    cl_command_queue handle;
    bool blocking;
    cl_uint waits;
    const cl_event *wait_list;
    cl_event *event_ret;

    bool follows_all, is_barrier, discards, crashes;
    strict_counter traffic;
    size_t bytes;
    uint64_t duration; /* made up, or 0 */
    struct late_read *late;

    queue *queue;
    LIST(use) uses;
    vclock after;
    uint64_t position;
    tick at;
    cl_event event;
    cl_int error;   /* the command was not enqueued */
    cl_int verdict; /* a blocking command waits, and then fails with this */
} command;

#define COMMAND(name, blocks)                                                   \
    {                                                                           \
        .called = FN_##name, .handle = q, .blocking = (blocks), .waits = waits, \
        .wait_list = wait_list, .event_ret = event                              \
    }
#define DRIVER_EVENTS(c) (c)->waits, (c)->wait_list, command_event(c)
/* Runs the rest of a command, given the driver's arguments between the queue and the events. */
#define SUBMIT(name, ...)                                                            \
    if (command_admit(&c)) c.error = driver.name(q, __VA_ARGS__, DRIVER_EVENTS(&c)); \
    return command_close(&c)

void command_open(command *c);
void command_refuse(command *c, cl_int error);
memory *command_memory(command *c, cl_mem handle); /* refuses the command if it gives NULL */
void use_memory(command *c, memory *target, region where, bool writes);
void use_host(command *c, const void *pointer, region where, bool writes);
void command_moves(command *c, strict_counter traffic, size_t bytes);
void command_predecessors(const command *c, vclock *clock);
bool command_admit(command *c);
cl_event *command_event(command *c);
cl_int command_stand_in(command *c); /* unlocked: enqueues a marker in its place */
cl_int command_close(command *c);

/* ---- transfers.c ---- */

void use_download(command *c, memory *source, region where, void *pointer, region host);
void use_upload(command *c, memory *target, region where, const void *pointer, region host);

/* ---- maps.c ---- */

void use_map(command *c, const mapping *map);
mapping use_unmap(command *c, memory *target, const void *pointer); /* zero if it is refused */
void *map_close(command *c, const mapping *map, cl_int *error_ret); /* in place of command_close */
cl_int unmap_close(command *c, const mapping *map);

/* ---- events.c ---- */

typedef struct event_record {
    object base;
    queue *queue; /* NULL for a user event */
    vclock after;
    tick at;
    uint64_t position, duration;
    bool crashed;
} event_record;

event_record *event_add(cl_event handle, void *parent);
void host_synchronise(const vclock *finished); /* unlocked */
bool wait_ended(cl_int result);

/* ---- late.c ---- */

void *late_redirect(command *c, void *pointer, size_t size);
bool late_pending(void);
void late_submit(command *c);
void late_close(command *c);                /* unlocked */
void late_land(void);                       /* unlocked */
void late_land_within(const region *where); /* unlocked */

/* ---- programs.c, kernels.c ---- */

typedef struct shape {
    char kernel[64];
    size_t local[3], global[3];
} shape;

typedef struct program {
    object base;
    bool from_source, from_binary, tells_parameters;
    char *build_options;
    LIST(shape) shapes; /* that a profile has counted a compile for */
} program;

typedef enum parameter_kind { UNKNOWN_PARAMETER, VALUE_PARAMETER, MEMORY_PARAMETER } parameter_kind;

typedef struct kernel_parameter {
    parameter_kind kind;
    size_t size; /* of a built-in type, or 0 */
    bool writes;
    memory *argument;
} kernel_parameter;

typedef struct kernel {
    object base;
    char name[64];
    kernel_parameter *parameters;
    cl_uint parameter_count;
    unsigned launchers;
    bool being_set;
} kernel;

void programs_reset(void);
void api_build_log(const char *text);
bool kernel_is_shared(const kernel *self, bool setting, function called);
/* Unlocked. The limit on the kernel's groups that replaces its device's, or 0. */
size_t required_group_limit(cl_kernel handle, cl_device_id device);

/* ---- costs.c, sources.c ---- */

void cost_creation(memory *root, bool is_image);
void cost_launch(const command *c, const kernel *k, const strict_launch *launch);
void cost_transfer(const command *c);
void cost_flush(void);
char *source_of(cl_program handle);                       /* unlocked; the caller frees it */
void keep_source(cl_program handle, char *build_options); /* unlocked */

/* ---- times.c ---- */

void times_reset(void);
void api_time_launches(strict_timer *with);
uint64_t made_up_duration(const kernel *k, const strict_launch *launch); /* unlocked */

#endif
