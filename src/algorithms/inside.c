/* -- What the algorithms need, and no public call tells -------------------------------------------
 *
 * All other files here could be a user's library. Each function below is a gap in the API. */

/* The type of the array that the buffer was made from, or OCLW_TYPE_OTHER. */
static oclw_type oclw__wrapped_type(const oclw_buffer *buffer) { return buffer->element; }

static bool oclw__loops_are_short(const oclw_device *device) { return device->quirks.short_loops; }

/* Unlike oclw_buffer_mark's, this mark stays when the error is cleared. */
static void oclw__mark_for_good(oclw_buffer *buffer) {
    oclw__root_lock(buffer->root);
    oclw__mark_lost(buffer->root, oclw__extent_of(buffer));
    oclw__root_unlock(buffer->root);
}
