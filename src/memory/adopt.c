/* -- Adopting: buffers and images over memory objects from raw OpenCL -------------------------- */

/* What the driver says of a memory object. */
typedef struct {
    cl_context context;
    cl_mem_object_type type;
    size_t size;
    oclw_image_desc image; /* zeros unless it is an image of one of oclw's types */
    cl_mem under;          /* the buffer of an image over one */
    cl_mem parent;         /* the outermost object that it is a part of, or else itself */
    void *array;           /* that it was made over with CL_MEM_USE_HOST_PTR, or NULL */
} oclw__foreign;

static cl_int oclw__describe_foreign(cl_mem mem, oclw__foreign *foreign) {
    cl_int error = OCLW__GET(MemObject, mem, CL_MEM_CONTEXT, foreign->context);
    if (!error) error = OCLW__GET(MemObject, mem, CL_MEM_TYPE, foreign->type);
    if (!error) error = OCLW__GET(MemObject, mem, CL_MEM_SIZE, foreign->size);
    if (!error) error = OCLW__GET(MemObject, mem, CL_MEM_HOST_PTR, foreign->array);
    for (cl_mem outer = mem; outer && !error;) {
        foreign->parent = outer;
        error = OCLW__GET(MemObject, foreign->parent, CL_MEM_ASSOCIATED_MEMOBJECT, outer);
    }
    oclw_image_desc *image = &foreign->image;
    for (size_t i = 0; i < OCLW__COUNT(oclw__image_types); i++)
        if (oclw__image_types[i].cl == foreign->type) image->type = (oclw_image_type)i;
    if (error || !image->type) return error;

    unsigned dims = image->size.dims = oclw__image_types[image->type].dims;
    cl_image_info queries[] = {CL_IMAGE_WIDTH, CL_IMAGE_HEIGHT, CL_IMAGE_DEPTH};
    if (image->type == OCLW_IMAGE_1D_ARRAY || image->type == OCLW_IMAGE_2D_ARRAY)
        queries[dims - 1] = CL_IMAGE_ARRAY_SIZE;
    error = OCLW__GET(Image, mem, CL_IMAGE_FORMAT, image->format);
    for (unsigned d = 0; d < dims && !error; d++)
        error = OCLW__GET(Image, mem, queries[d], image->size.size[d]);
    if (error || image->type != OCLW_IMAGE_1D_BUFFER) return error;
    return OCLW__GET(Image, mem, CL_IMAGE_BUFFER, foreign->under);
}

static oclw_buffer *oclw__adopt(oclw_runtime *rt, cl_mem mem, bool as_image, const char *call) {
    if (oclw__enter_adoption(rt, mem, call)) return NULL;
    oclw__foreign foreign = OCLW__ZERO;
    cl_int error = oclw__describe_foreign(mem, &foreign);
    oclw_device *device = oclw__adopter(rt, "a memory object", error, foreign.context, NULL);
    if (!device) return NULL;
    if (as_image ? !foreign.image.type : foreign.type != CL_MEM_OBJECT_BUFFER) {
        (void)OCLW__FAIL(rt, OCLW_ERROR_INVALID, "cannot adopt this memory object: it is not %s",
                         as_image ? "an image" : "a buffer");
        return NULL;
    }
    if (foreign
            .under) { /* The image's buffer is what gets adopted, and the image keeps it alive. */
        oclw_buffer *under = oclw__adopt(rt, foreign.under, false, call);
        if (!under) return NULL;
        oclw_buffer *image =
            oclw__image_over(under, oclw__image_spec(&foreign.image).size, foreign.image.format);
        (void)oclw__buffer_free(under); /* The runtime keeps a failure. */
        return image;
    }

    oclw__root *root = as_image ? oclw__image_new(rt, OCLW__ADOPTED, &foreign.image)
                                : oclw__root_new(rt, OCLW__ADOPTED, foreign.size);
    if (!root) return NULL;
    root->home = device;
    root->parent = foreign.parent;
    if (foreign.array) root->array = oclw__extent_at((uintptr_t)foreign.array, foreign.size);
    oclw__cl.RetainMemObject(mem);
    oclw__block *block = oclw__root_settle(root, mem);
    if (block && !oclw__gl_adopt(root, block))
        return oclw__root_enter(root, oclw__extent_at((uintptr_t)mem, 1));
    oclw__root_destroy(root);
    return NULL;
}

OCLW_API oclw_buffer *oclw_buffer_adopt(oclw_runtime *rt, cl_mem mem) {
    return oclw__adopt(rt, mem, false, __func__);
}

OCLW_API oclw_image *oclw_image_adopt(oclw_runtime *rt, cl_mem mem) {
    return (oclw_image *)oclw__adopt(rt, mem, true, __func__);
}
