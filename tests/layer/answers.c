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

static void add(answer made_up) {
    lock();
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
