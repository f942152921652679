/* -- Facts: what a launch's arguments say that the compiler did not know ----------------------- */

#define OCLW__FACT_PARAMS 32 /* nothing is assumed of later parameters */

typedef struct {
    uint32_t apart; /* a bit for each pointer that may be declared restrict */
    uint32_t fixed; /* a bit for each integer whose bytes are in `values` */
    uint64_t values[OCLW__FACT_PARAMS];
} oclw__facts;

static bool oclw__is_integer(const oclw_param_info *param) {
    return param->kind == OCLW_PARAM_VALUE && param->lanes == 1 && param->type >= OCLW_TYPE_CHAR &&
           param->type <= OCLW_TYPE_ULONG;
}

static bool oclw__operand_writes(const oclw__operand *operand) {
    return operand->buffer && operand->access != OCLW_READ;
}

/* Whether the argument is an object from oclw_raw, which may be any memory, a pipe or a queue. */
static bool oclw__is_raw_object(const oclw__launch *launch, size_t index) {
    const oclw_param_info *param = &launch->instance->info.params[index];
    return launch->all->items[index]->kind == OCLW__ARG_RAW && param->kind != OCLW_PARAM_LOCAL &&
           param->kind != OCLW_PARAM_SAMPLER &&
           (param->kind != OCLW_PARAM_VALUE || param->type == OCLW_TYPE_OTHER);
}

/* Whether the kernel may reach memory that oclw does not follow: through such an object, or through
 * the pointers that SVM can hold. */
static bool oclw__takes_unseen_memory(const oclw__launch *launch) {
    for (size_t i = 0; i < launch->instance->info.param_count; i++) {
        const oclw_buffer *buffer = launch->operands[i].buffer;
        if (buffer ? buffer->root->kind == OCLW__SHARED : oclw__is_raw_object(launch, i))
            return true;
    }
    return false;
}

/* Whether no other argument reaches this one's bytes, or none of them writes. What an adopted
 * object shares with another is unknown. */
static bool oclw__operand_apart(const oclw__launch *launch, const oclw__operand *operand) {
    const oclw_buffer *a = operand->buffer;
    if (!a) return true;
    if (a->root->kind == OCLW__ADOPTED) return false;
    for (size_t i = 0; i < launch->instance->info.param_count; i++) {
        const oclw__operand *other = &launch->operands[i];
        if (other != operand && other->buffer && oclw__share_bytes(a, other->buffer) &&
            (oclw__operand_writes(operand) || oclw__operand_writes(other)))
            return false;
    }
    return true;
}

/* Work-items that synchronise may rightly read what others wrote, which restrict can break. */
static void oclw__facts_of(const oclw__launch *launch, oclw__facts *facts) {
    const oclw_kernel_info *info = &launch->instance->info;
    bool independent =
        !(launch->instance->signature->reach & (OCLW__REACH_PEERS | OCLW__REACH_ORDER));
    size_t pointers = 0;
    memset(facts, 0, sizeof *facts);
    for (size_t i = 0; i < OCLW__MIN(info->param_count, OCLW__FACT_PARAMS); i++) {
        const oclw__operand *operand = &launch->operands[i];
        if (oclw__is_integer(&info->params[i]) && operand->value.size <= sizeof *facts->values) {
            facts->fixed |= 1u << i;
            memcpy(&facts->values[i], operand->value.bytes, operand->value.size);
        } else if (independent && oclw__is_buffer_param(&info->params[i])) {
            pointers++;
            if (oclw__operand_apart(launch, operand)) facts->apart |= 1u << i;
        }
    }
    if (pointers < 2 || oclw__takes_unseen_memory(launch)) facts->apart = 0;
}

/* A bit for each parameter of which `assumed` says something that is not so. */
static uint32_t oclw__facts_broken(const oclw__facts *assumed, const oclw__facts *actual) {
    uint32_t broken = (assumed->apart & ~actual->apart) | (assumed->fixed & ~actual->fixed);
    for (uint32_t i = 0, rest = assumed->fixed; rest; i++, rest >>= 1)
        if (rest & 1 && assumed->values[i] != actual->values[i]) broken |= 1u << i;
    return broken;
}

/* Which facts have changed from launch to launch, and when. */
typedef struct {
    oclw__facts last;
    uint32_t seen, changed; /* whether there was a launch; a bit for each parameter */
    double changed_at[OCLW__FACT_PARAMS];
} oclw__habits;

static void oclw__habits_note(oclw__habits *habits, const oclw__facts *facts, double now) {
    uint32_t changes =
        oclw__facts_broken(&habits->last, facts) | (facts->apart & ~habits->last.apart);
    if (habits->seen && !changes) return;
    if (!habits->seen) changes = 0;
    for (uint32_t i = 0; i < OCLW__FACT_PARAMS; i++)
        if (changes >> i & 1) habits->changed_at[i] = now;
    habits->changed |= changes;
    habits->last = *facts;
    habits->seen = true;
}

/* Drops the facts that have changed after a time. */
static void oclw__facts_keep_steady(oclw__facts *facts, const oclw__habits *habits, double since) {
    for (uint32_t i = 0; i < OCLW__FACT_PARAMS; i++) {
        if (!(habits->changed >> i & 1) || habits->changed_at[i] <= since) continue;
        facts->apart &= ~(1u << i);
        facts->fixed &= ~(1u << i);
    }
}
