/* -- The profile: totals for each kernel, kind of transfer and program ------------------------- */

#define OCLW__PROFILE_ROWS 1024 /* further names share one row for each kind */
#define OCLW__PROFILE_KINDS (OCLW_PROFILE_BUILD + 1)

static const char *const oclw__profile_kinds[] = {"kernel", "transfer", "build"};

typedef struct {
    oclw_profile_row row; /* all but its seconds */
    uint64_t nanoseconds;
} oclw__total;

typedef struct {
    oclw__arena arena;
    oclw__table *by_name[OCLW__PROFILE_KINDS];
    oclw__total others[OCLW__PROFILE_KINDS];
    oclw__total *totals[OCLW__PROFILE_ROWS + OCLW__PROFILE_KINDS];
    size_t count;
} oclw__profile;

static void oclw__profile_add(oclw__profile *profile, const oclw__record *record) {
    oclw__table **table = &profile->by_name[record->kind];
    oclw__total *total = (oclw__total *)oclw__table_find(*table, record->name);
    const char *name = NULL;
    if (!total && profile->count < OCLW__PROFILE_ROWS) {
        name = oclw__arena_copy(&profile->arena, record->name, strlen(record->name));
        total = name ? OCLW__ARENA_NEW(&profile->arena, oclw__total, 1) : NULL;
        if (total) total = (oclw__total *)oclw__table_add(&profile->arena, table, name, total);
    }
    if (!total) {
        total = &profile->others[record->kind];
        name = "(others)";
    }
    if (!total->row.name) {
        total->row.kind = record->kind;
        total->row.name = name;
        profile->totals[profile->count++] = total;
    }
    total->row.calls += !record->continued;
    total->row.bytes += record->bytes;
    total->row.cache_hits += record->cache_hit;
    total->nanoseconds += record->end - record->start;
}

static int oclw__longest_first(const void *a, const void *b) {
    const oclw__total *first = *(oclw__total *const *)a, *second = *(oclw__total *const *)b;
    return (first->nanoseconds < second->nanoseconds) - (first->nanoseconds > second->nanoseconds);
}

static void oclw__profile_sort(oclw__profile *profile) {
    qsort(profile->totals, profile->count, sizeof(oclw__total *), oclw__longest_first);
}

static void oclw__profile_print(oclw__profile *profile) {
    oclw__profile_sort(profile);
    fprintf(stderr, "oclw profile:\n  %-8s %9s %12s %13s %9s %10s  %s\n", "kind", "calls",
            "total ms", "mean us", "GB/s", "cache hits", "name");
    for (size_t i = 0; i < profile->count; i++) {
        const oclw_profile_row *row = &profile->totals[i]->row;
        uint64_t time = profile->totals[i]->nanoseconds;
        oclw__decimal rate = {""}, hits = {""};
        if (row->kind == OCLW_PROFILE_TRANSFER && time)
            rate = oclw__thousandths((uint64_t)((double)row->bytes / (double)time * 1e3));
        if (row->kind == OCLW_PROFILE_BUILD)
            snprintf(hits.text, sizeof hits.text, "%llu", (unsigned long long)row->cache_hits);
        oclw__decimal sum = oclw__thousandths(time / 1000);
        oclw__decimal mean = oclw__thousandths(time / OCLW__MAX(row->calls, 1));
        fprintf(stderr, "  %-8s %9llu %12s %13s %9s %10s  %.*s\n", oclw__profile_kinds[row->kind],
                (unsigned long long)row->calls, sum.text, mean.text, rate.text, hits.text,
                (int)strcspn(row->name, "\r\n"), row->name);
    }
}
