/* -- Samplers: one for each setting, with a cl_sampler for each device ------------------------- */

/* Guarded by rt->lock. */
struct oclw_sampler {
    oclw__link link; /* in rt->samplers */
    oclw_runtime *rt;
    oclw_sampler_desc desc;
    cl_sampler *handles; /* for each device, made on first use */
};

OCLW_API oclw_sampler *oclw_sampler_get(oclw_runtime *rt, const oclw_sampler_desc *desc) {
    oclw_sampler_desc wanted = OCLW__ZERO;
    if (OCLW__ENTER(rt)) return NULL;
    if (desc) wanted = *desc;
    if (!wanted.addressing) wanted.addressing = CL_ADDRESS_CLAMP_TO_EDGE;
    cl_addressing_mode last = wanted.normalized ? CL_ADDRESS_MIRRORED_REPEAT : CL_ADDRESS_CLAMP;
    if (wanted.addressing < CL_ADDRESS_NONE || wanted.addressing > last) {
        (void)OCLW__FAIL(rt, OCLW_ERROR_INVALID,
                         "cannot make a sampler with addressing 0x%X: use a CL_ADDRESS_ value, and "
                         "normalized coordinates for the repeating ones",
                         (unsigned)wanted.addressing);
        return NULL;
    }
    oclw_sampler *sampler = NULL;
    oclw__lock(&rt->lock);
    OCLW__EACH (oclw_sampler, known, rt->samplers)
        if (known->desc.normalized == wanted.normalized && known->desc.linear == wanted.linear &&
            known->desc.addressing == wanted.addressing)
            sampler = known;
    size_t size = sizeof *sampler + rt->device_count * sizeof(cl_sampler);
    if (!sampler && (sampler = (oclw_sampler *)oclw__alloc(&rt->heap, 1, size)) != NULL) {
        sampler->rt = rt;
        sampler->desc = wanted;
        sampler->handles = (cl_sampler *)(sampler + 1);
        oclw__list_add(&rt->samplers, &sampler->link);
    }
    oclw__unlock(&rt->lock);
    if (!sampler) oclw__fail_memory(rt, "a sampler");
    return sampler;
}

/* The device has its context. */
static oclw_status oclw__sampler_on(oclw_sampler *sampler, oclw_device *device,
                                    cl_sampler *handle) {
    const oclw_sampler_desc *desc = &sampler->desc;
    cl_sampler *slot = &sampler->handles[device->index];
    cl_int error = CL_SUCCESS;
    oclw__lock(&sampler->rt->lock);
    if (!*slot)
        *slot = oclw__cl.CreateSampler(device->context, desc->normalized, desc->addressing,
                                       desc->linear ? CL_FILTER_LINEAR : CL_FILTER_NEAREST, &error);
    *handle = *slot;
    oclw__unlock(&sampler->rt->lock);
    return error ? OCLW__FAIL_CL(device, error, "create a sampler") : OCLW_OK;
}

static void oclw__sampler_destroy(oclw_sampler *sampler) {
    oclw_runtime *rt = sampler->rt;
    for (size_t i = 0; i < rt->device_count; i++)
        if (sampler->handles[i]) oclw__cl.ReleaseSampler(sampler->handles[i]);
    oclw__list_remove(&rt->samplers, &sampler->link);
    oclw__free(&rt->heap, sampler);
}
