/* The made-up answers to queries. */
#include "internal.h"

typedef struct answer {
    strict_query query;
    int target;
    cl_uint parameter;
    cl_int error;
    void *bytes;
    size_t size;
} answer;

static LIST(answer) answers;
static size_t defaults; /* the first so many are those of STRICT_PROFILE */

static bool is_disguise(const answer *a) {
    if (a->query == STRICT_PLATFORM_INFO) return a->parameter == CL_PLATFORM_NAME;
    return a->query == STRICT_DEVICE_INFO &&
           (a->parameter == CL_DEVICE_TYPE || a->parameter == CL_DEVICE_HOST_UNIFIED_MEMORY);
}

static void drop_defaults(void) {
    for (size_t i = 0; i < defaults; i++) free(answers.items[i].bytes);
    answers.count -= defaults;
    memmove(answers.items, answers.items + defaults, answers.count * sizeof *answers.items);
    defaults = 0;
    profiles_reset();
    platforms_reset();
}

void answers_become_defaults(void) {
    lock();
    defaults = answers.count;
    unlock();
}

static void add(answer made_up) {
    lock();
    if (defaults && is_disguise(&made_up)) drop_defaults();
    APPEND(answers, made_up);
    unlock();
}

void api_answer(strict_query query, int target, cl_uint parameter, const void *value, size_t size) {
    add((answer){query, target, parameter, CL_SUCCESS, duplicate(value, size), size});
}

void api_refuse(strict_query query, int target, cl_uint parameter, cl_int error) {
    add((answer){query, target, parameter, error, NULL, 0});
}

void answers_reset(void) {
    defaults = 0;
    while (answers.count) free(answers.items[--answers.count].bytes);
}

bool any_answers(void) {
    lock();
    bool any = answers.count != 0;
    unlock();
    return any;
}

static const answer *find(strict_query query, int target, cl_uint parameter) {
    for (size_t i = answers.count; i-- > 0;) {
        const answer *a = &answers.items[i];
        if (a->query != query || (a->target != STRICT_ALL && a->target != target)) continue;
        if (query == STRICT_DEVICE_IDS) return a;
        if (a->parameter == STRICT_ANY_PARAMETER || a->parameter == parameter) return a;
    }
    return NULL;
}

bool made_up_answer(strict_query query, int target, cl_uint parameter, INFO_PARAMETERS,
                    cl_int *error) {
    lock();
    const answer *a = find(query, target, parameter);
    if (a) *error = a->error ? a->error : give_info(a->bytes, a->size, INFO_ARGUMENTS);
    unlock();
    return a != NULL;
}

bool made_up_limit(strict_query query, cl_device_id device, cl_uint parameter, void *value,
                   size_t size) {
    cl_int error = CL_SUCCESS;
    return any_answers() &&
           made_up_answer(query, device_target(device), parameter, size, value, NULL, &error) &&
           !error;
}
