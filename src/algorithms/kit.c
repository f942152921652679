/* -- Kits: the kernels that have been built for a choice ------------------------------------------
 *
 * Each is a memo of the runtime's, under a key that spells out its choice. */

typedef struct {
    oclw_program *program;
    size_t group, items; /* work-items in a group, and elements of a tile for each */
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
static void oclw__kit_fit(oclw__kit *kit, const oclw__kit_choice *choice, size_t group) {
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
static oclw_status oclw__kit_build(oclw_runtime *rt, const char *call,
                                   const oclw__kit_choice *choice, oclw__kit *kit) {
    const char *const *names = oclw__algorithms[choice->algorithm].kernels;
    for (size_t group = oclw__algorithms[choice->algorithm].group;;) {
        oclw__kit_fit(kit, choice, group);
        kit->program = oclw__choice_program(rt, call, choice, kit->group, kit->items);
        group = kit->group;
        for (size_t i = 0; i < OCLW__COUNT(kit->kernels) && names[i]; i++) {
            kit->kernels[i] = oclw_program_kernel(kit->program, names[i]);
            const oclw_kernel_info *info = oclw_kernel_query(kit->kernels[i], choice->device);
            if (!info) return oclw_error_status();
            while (group > OCLW__MAX(info->max_group_size, 1)) group /= 2;
            if (info->local_memory > oclw_device_query(choice->device)->local_memory)
                group = OCLW__MIN(group, OCLW__MAX(kit->group / 2, 1));
        }
        if (group == kit->group) return OCLW_OK;
        (void)oclw_program_free(kit->program);
    }
}

/* NULL after a failure. Two threads that miss the same kit both build it, and one keeps it. */
static const oclw__kit *oclw__kit_get(oclw_runtime *rt, const char *call,
                                      const oclw__kit_choice *choice) {
    const oclw_allocator heap = oclw_runtime_query(rt).allocator;
    oclw__text key = oclw__text_new(&heap);
    oclw__text_add(&key, "oclw kit", 8);
    oclw__text_add(&key, choice, offsetof(oclw__kit_choice, texts));
    for (size_t kind = 0; kind < OCLW__TEXT_KINDS; kind++) {
        const char *text = choice->texts[kind];
        oclw__text_add(&key, text ? "+" : "-", 1);
        if (text) oclw__text_add(&key, text, strlen(text) + 1);
    }
    const oclw__kit *kit = NULL;
    if (key.failed)
        (void)oclw__fail_text_memory(rt);
    else
        kit = (const oclw__kit *)oclw_memo_find(rt, key.data, key.size);
    if (!kit && !key.failed) {
        oclw__kit made = OCLW__ZERO;
        made.empty = oclw_buffer_alloc(rt, 0);
        if (made.empty && !oclw__kit_build(rt, call, choice, &made))
            kit = (const oclw__kit *)oclw_memo_add(rt, key.data, key.size, &made, sizeof made);
        if (!kit || kit->program != made.program) {
            (void)oclw_program_free(made.program);
            (void)oclw_buffer_free(made.empty);
        }
    }
    oclw__text_free(&key);
    return kit;
}
