/* -- Kits: the kernels that have been built for a choice ------------------------------------------
 *
 * A runtime keeps every kit until it closes. */

typedef struct {
    oclw__link link;
    oclw__kit_choice choice; /* its texts follow the struct */
    size_t group, items;     /* work-items in a group, and elements of a tile for each */
    oclw_kernel *kernels[4];
    oclw_buffer *empty; /* for pointers that a launch does not use: not every driver takes NULL */
} oclw__kit;

/* The bytes of the widest thing that a tile holds. */
static size_t oclw__tile_width(const oclw__kit_choice *choice) {
    size_t t = oclw__code_size(choice, choice->t), v = oclw__code_size(choice, choice->v);
    if (choice->where && choice->segments) /* an oclw_ranked */
        return 2 * OCLW__MAX(t, oclw__code_size(choice, choice->i));
    return OCLW__MAX(t, v);
}

/* The largest tile that fits in local memory, in groups of up to `group`. A device that can give a
 * group no tile runs the CPU's loops. */
static void oclw__kit_fit(oclw__kit *kit, size_t group) {
    const oclw__kit_choice *choice = &kit->choice;
    const oclw_device_info *info = oclw_device_query(choice->device);
    bool sorts = choice->algorithm == OCLW__SORT;
    size_t width = choice->algorithm == OCLW__MAP ? 0 : oclw__tile_width(choice);
    size_t most = oclw__algorithms[choice->algorithm].items;
    if (!sorts && width > 4) most = width <= 16 ? most / 2 | 1 : 3;
    size_t tables = sorts ? 256 * (2 * oclw__code_size(choice, choice->i) + 5) : 0;
    if (oclw__runs_plain_loops(choice->device)) group = 1;
    for (kit->group = group; kit->group >= 16; kit->group /= 2) {
        if (kit->group > OCLW__MIN(info->max_group_size, info->max_local[0])) continue;
        for (kit->items = most;; kit->items -= 2) {
            /* Beside the tile are a sort's tags, the rows of group scans, and tables of digits. */
            size_t beside = sorts ? OCLW__MAX(kit->items, 9) * 4 + 8 : 2 * width + 16;
            if (kit->group * (kit->items * width + beside) + tables <= info->local_memory) return;
            if (kit->items <= 7) break;
        }
    }
    kit->group = 1;
    kit->items = sorts ? 1024 : 256;
    if (choice->algorithm == OCLW__MAP) kit->items = oclw__tile_width(choice) == 1 ? 64 : 16;
}

/* Only a built kernel tells its largest group and its local memory, so this may build again. */
static oclw_status oclw__kit_build(oclw_runtime *rt, oclw__kit *kit) {
    const char *const *names = oclw__algorithms[kit->choice.algorithm].kernels;
    for (size_t group = oclw__algorithms[kit->choice.algorithm].group;;) {
        oclw__kit_fit(kit, group);
        oclw_program *program = oclw__choice_program(rt, &kit->choice, kit->group, kit->items);
        oclw_status status = program ? OCLW_OK : oclw__failure();
        group = kit->group;
        for (size_t i = 0; !status && i < OCLW__COUNT(kit->kernels) && names[i]; i++) {
            kit->kernels[i] = oclw_program_kernel(program, names[i]);
            const oclw_kernel_info *info = oclw_kernel_query(kit->kernels[i], kit->choice.device);
            if (!info) status = oclw__failure();
            while (info && group > OCLW__MAX(info->max_group_size, 1)) group /= 2;
            if (info && info->local_memory > oclw_device_query(kit->choice.device)->local_memory)
                group = OCLW__MIN(group, OCLW__MAX(kit->group / 2, 1));
        }
        if (!status && group == kit->group) return OCLW_OK;
        if (program) oclw_program_free(program);
        OCLW__TRY(status);
    }
}

/* Reports the failure that oclw__kit_build has kept quiet, with the caller's expressions. A log
 * gives a line and a column, but on many drivers not the text. */
static oclw_status oclw__kit_fail(oclw_runtime *rt, const char *verb,
                                  const oclw__kit_choice *choice, oclw_status status) {
    const char *sized = strstr(oclw_error_message(), OCLW__WRONG_SIZE);
    size_t own = sized && sized[strlen(OCLW__WRONG_SIZE)] == '1';
    bool has_failed_first = sized && !strstr(oclw_error_message(), "unknown type");
    if (has_failed_first && choice->texts[own])
        return OCLW__FAIL(rt, OCLW_ERROR_ARGUMENT,
                          "cannot %s: `%s` gives %s %zu bytes, which is not its size on %s; "
                          "compare the two layouts, and mind that a vector is aligned to its size",
                          verb, choice->roles[own], choice->texts[own], choice->own_sizes[own],
                          oclw_device_query(choice->device)->name);
    oclw__text text = oclw__text_new(&oclw__malloc);
    oclw__text_print(&text, "cannot %s", verb);
    const char *separator = " with";
    for (size_t kind = 0; kind < OCLW__TEXT_KINDS; kind++) {
        if (!choice->roles[kind] || kind == OCLW__SOURCE_TEXT) continue;
        oclw__text_print(&text, "%s %s `%s`", separator, choice->roles[kind], choice->texts[kind]);
        separator = ",";
    }
    oclw__text_print(&text, ": %s", oclw_error_message());
    return oclw__fail_text(rt, status, &text);
}

static bool oclw__same_choice(const oclw__kit_choice *a, const oclw__kit_choice *b) {
    if (memcmp(a, b, offsetof(oclw__kit_choice, texts)) != 0) return false;
    for (size_t kind = 0; kind < OCLW__TEXT_KINDS; kind++) {
        const char *p = a->texts[kind], *q = b->texts[kind];
        if (p && q ? strcmp(p, q) != 0 : p != q) return false;
    }
    return true;
}

static oclw__kit *oclw__kit_new(oclw_runtime *rt, const oclw__kit_choice *choice) {
    size_t size = sizeof(oclw__kit);
    for (size_t kind = 0; kind < OCLW__TEXT_KINDS; kind++)
        if (choice->texts[kind]) size += strlen(choice->texts[kind]) + 1;
    oclw__kit *kit = (oclw__kit *)oclw__alloc(&rt->heap, 1, size);
    if (!kit) return NULL;
    memcpy(&kit->choice, choice, sizeof *choice);
    char *room = (char *)(kit + 1);
    for (size_t kind = 0; kind < OCLW__TEXT_KINDS; kind++) {
        if (!choice->texts[kind]) continue;
        size = strlen(choice->texts[kind]) + 1;
        kit->choice.texts[kind] = (const char *)memcpy(room, choice->texts[kind], size);
        room += size;
    }
    return kit;
}

/* Two threads that miss the same kit both build it, which is harmless. */
static oclw_status oclw__kit_get(oclw_runtime *rt, const char *verb, const oclw__kit_choice *choice,
                                 const oclw__kit **found) {
    oclw__lock(&rt->lock);
    oclw__list kits = rt->algorithms; /* It grows only at its front, so it can be walked as is. */
    oclw__unlock(&rt->lock);
    OCLW__EACH (oclw__kit, known, kits) {
        *found = known;
        if (oclw__same_choice(&known->choice, choice)) return OCLW_OK;
    }
    oclw__kit *kit = oclw__kit_new(rt, choice);
    if (!kit) return oclw__fail_memory(rt, "the record of an algorithm");
    kit->empty = oclw_buffer_alloc(rt, 0);
    oclw__quiet_begin();
    oclw_status status = kit->empty ? oclw__kit_build(rt, kit) : oclw__failure();
    oclw__quiet_end();
    if (status) {
        if (kit->empty) status = oclw__kit_fail(rt, verb, choice, status);
        (void)oclw_buffer_free(kit->empty);
        oclw__free(&rt->heap, kit);
        return status;
    }
    oclw__lock(&rt->lock);
    oclw__list_add(&rt->algorithms, &kit->link);
    oclw__unlock(&rt->lock);
    *found = kit;
    return OCLW_OK;
}
