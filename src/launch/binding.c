/* -- Arguments kept under a name, by a kernel or by the runtime -----------------------------------
 *
 * A binding is one such name and its argument. (To bind a launch, in bind.c, is another matter.)
 * All of it is guarded by rt->lock. A launch holds the arguments that it uses, so another thread
 * may replace them meanwhile. */

/* A counted copy of an argument. It keeps the struct of its buffer or image alive. */
typedef struct {
    size_t holds;
    oclw_arg arg; /* the bytes of an oclw_bytes follow the struct */
} oclw__held;

typedef struct {
    oclw__link link;
    oclw__held *held;   /* NULL once an attempt to replace it has failed */
    oclw_buffer *owned; /* from oclw_kernel_alloc */
    const char *name;   /* follows the struct */
} oclw__binding;

static oclw__binding *oclw__binding_find(const oclw__list *bindings, const char *name) {
    OCLW__EACH (oclw__binding, binding, *bindings)
        if (*binding->name == *name && !strcmp(binding->name, name)) return binding;
    return NULL;
}

static oclw__held *oclw__held_under(const oclw__list *bindings, const char *name) {
    oclw__binding *binding = oclw__binding_find(bindings, name);
    return binding ? binding->held : NULL;
}

static oclw__held *oclw__held_new(oclw_runtime *rt, const oclw_arg *arg) {
    size_t extra = oclw__arg_has_bytes(arg) ? arg->size : 0, size;
    if (!oclw__mul_add(extra, 1, sizeof(oclw__held), &size)) return NULL;
    oclw__held *held = (oclw__held *)oclw__alloc_raw(&rt->heap, size);
    if (!held) return NULL;
    held->holds = 1;
    held->arg = *arg;
    if (extra) held->arg.value.pointer = memcpy(held + 1, arg->value.pointer, extra);
    if (oclw__arg_memory(arg)) oclw__buffer_hold(oclw__arg_memory(arg));
    return held;
}

/* Lets go of each that is not NULL. rt->lock is not held. */
static void oclw__held_drop(oclw_runtime *rt, oclw__held **helds, size_t count) {
    oclw__lock(&rt->lock);
    for (size_t i = 0; i < count; i++)
        if (helds[i] && --helds[i]->holds) helds[i] = NULL;
    oclw__unlock(&rt->lock);
    for (size_t i = 0; i < count; i++) {
        if (!helds[i]) continue;
        if (oclw__arg_memory(&helds[i]->arg)) oclw__buffer_drop(oclw__arg_memory(&helds[i]->arg));
        oclw__free(&rt->heap, helds[i]);
    }
}

/* Replaces an argument in place, with no allocation. Returns false if a launch is using it, or the
 * new one has bytes to copy or names another buffer. */
static bool oclw__binding_update(oclw_runtime *rt, oclw__list *bindings, const char *name,
                                 const oclw_arg *arg) {
    oclw__lock(&rt->lock);
    oclw__held *held = oclw__held_under(bindings, name);
    bool done = held && held->holds == 1 && !oclw__arg_has_bytes(arg) &&
                oclw__arg_memory(arg) == oclw__arg_memory(&held->arg);
    if (done) held->arg = *arg;
    oclw__unlock(&rt->lock);
    return done;
}

static oclw__binding *oclw__binding_add(oclw_runtime *rt, oclw__list *bindings, const char *name) {
    size_t size = strlen(name) + 1;
    oclw__binding *binding = (oclw__binding *)oclw__alloc(&rt->heap, 1, sizeof *binding + size);
    if (!binding) return NULL;
    binding->name = (const char *)memcpy(binding + 1, name, size);
    oclw__list_add(bindings, &binding->link);
    return binding;
}

/* With `owns`, the binding takes over the argument's buffer, and frees the one that it owned. */
static oclw_status oclw__binding_set(oclw_runtime *rt, oclw__list *bindings, const char *name,
                                     const oclw_arg *arg, bool owns) {
    if (!owns && oclw__binding_update(rt, bindings, name, arg)) return OCLW_OK;
    oclw__held *held = oclw__held_new(rt, arg);
    oclw_buffer *disowned = NULL;
    oclw__lock(&rt->lock);
    oclw__binding *binding = held ? oclw__binding_find(bindings, name) : NULL;
    if (held && !binding) binding = oclw__binding_add(rt, bindings, name);
    if (binding) {
        oclw__held *old = binding->held;
        binding->held = held;
        held = old;
        if (owns) {
            disowned = binding->owned;
            binding->owned = oclw__arg_memory(arg);
        }
    }
    oclw__unlock(&rt->lock);
    oclw__held_drop(rt, &held, 1);
    if (disowned) (void)oclw__buffer_free(disowned);
    return binding ? OCLW_OK : oclw__fail_memory(rt, "a named argument");
}

static void oclw__binding_unset(oclw_runtime *rt, oclw__list *bindings, const char *name) {
    oclw__lock(&rt->lock);
    oclw__binding *binding = oclw__binding_find(bindings, name);
    oclw__held *held = binding ? binding->held : NULL;
    if (binding) binding->held = NULL;
    oclw__unlock(&rt->lock);
    oclw__held_drop(rt, &held, 1);
}

static void oclw__bindings_free(oclw_runtime *rt, oclw__list *bindings) {
    while (bindings->first) {
        oclw__binding *binding = (oclw__binding *)bindings->first;
        oclw__list_remove(bindings, &binding->link);
        oclw__held_drop(rt, &binding->held, 1);
        if (binding->owned) (void)oclw__buffer_free(binding->owned);
        oclw__free(&rt->heap, binding);
    }
}
