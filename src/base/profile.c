/* -- The profile: totals for each kernel, kind of transfer and program ------------------------- */

#define OCLW__PROFILE_ROWS 1024 /* further names share one row for each kind */
#define OCLW__PROFILE_KINDS (OCLW_PROFILE_BUILD + 1)

static const char *const oclw__profile_kinds[] = {"kernel", "transfer", "build"};

typedef struct {
    oclw_profile_row row; /* all but its seconds */
    uint64_t nanoseconds;
} oclw__total;

typedef struct {
    oclw__total *slots[2 * OCLW__PROFILE_ROWS]; /* by hash; each is allocated with its name */
    oclw__total others[OCLW__PROFILE_KINDS];
    oclw__total *totals[OCLW__PROFILE_ROWS + OCLW__PROFILE_KINDS];
    size_t count;
} oclw__profile;

static void oclw__profile_add(oclw__profile *profile, const oclw_allocator *heap,
                              const oclw__record *record) {
    size_t size = strlen(record->name) + 1;
    oclw__total **slot; /* with this record's total, or empty where that belongs */
    for (uint64_t hash = oclw__hash(record->name, size - 1);; hash++) {
        slot = &profile->slots[hash % OCLW__COUNT(profile->slots)];
        if (!*slot ||
            ((*slot)->row.kind == record->kind && !strcmp((*slot)->row.name, record->name)))
            break;
    }
    if (!*slot && profile->count < OCLW__PROFILE_ROWS)
        *slot = (oclw__total *)oclw__alloc(heap, 1, sizeof(oclw__total) + size);
    oclw__total *total = *slot ? *slot : &profile->others[record->kind];
    if (!total->row.name) {
        total->row.kind = record->kind;
        total->row.name = *slot ? (const char *)memcpy(total + 1, record->name, size) : "(others)";
        profile->totals[profile->count++] = total;
    }
    total->row.calls += !record->continued;
    total->row.bytes += record->bytes;
    total->row.cache_hits += record->cache_hit;
    total->nanoseconds += record->end - record->start;
}

/* Longest first. The order changes little between two calls, which suits insertion. */
static void oclw__profile_sort(oclw__profile *profile) {
    for (size_t i = 1; i < profile->count; i++) {
        oclw__total *total = profile->totals[i];
        size_t at = i;
        for (; at && profile->totals[at - 1]->nanoseconds < total->nanoseconds; at--)
            profile->totals[at] = profile->totals[at - 1];
        profile->totals[at] = total;
    }
}

static size_t oclw__profile_copy(oclw__profile *profile, oclw_profile_row *rows, size_t capacity) {
    oclw__profile_sort(profile);
    for (size_t i = 0; i < OCLW__MIN(capacity, profile->count); i++) {
        rows[i] = profile->totals[i]->row;
        rows[i].seconds = (double)profile->totals[i]->nanoseconds / 1e9;
    }
    return profile->count;
}

static void oclw__total_print(const oclw__total *total) {
    const oclw_profile_row *row = &total->row;
    oclw__decimal rate = {""}, hits = {""};
    if (row->kind == OCLW_PROFILE_TRANSFER && total->nanoseconds)
        rate = oclw__thousandths((uint64_t)((double)row->bytes / (double)total->nanoseconds * 1e3));
    if (row->kind == OCLW_PROFILE_BUILD)
        snprintf(hits.text, sizeof hits.text, "%llu", (unsigned long long)row->cache_hits);
    oclw__decimal sum = oclw__thousandths(total->nanoseconds / 1000);
    oclw__decimal mean = oclw__thousandths(total->nanoseconds / OCLW__MAX(row->calls, 1));
    fprintf(stderr, "  %-8s %9llu %12s %13s %9s %10s  %s\n", oclw__profile_kinds[row->kind],
            (unsigned long long)row->calls, sum.text, mean.text, rate.text, hits.text, row->name);
}

static void oclw__profile_print(oclw__profile *profile) {
    oclw__profile_sort(profile);
    fprintf(stderr, "oclw profile:\n  %-8s %9s %12s %13s %9s %10s  %s\n", "kind", "calls",
            "total ms", "mean us", "GB/s", "cache hits", "name");
    for (size_t i = 0; i < profile->count; i++) oclw__total_print(profile->totals[i]);
}

static void oclw__profile_free(oclw__profile *profile, const oclw_allocator *heap) {
    for (size_t i = 0; i < OCLW__COUNT(profile->slots); i++) oclw__free(heap, profile->slots[i]);
}
