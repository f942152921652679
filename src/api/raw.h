/* == Raw OpenCL ===================================================================================
 *
 * Handles that oclw gives out stay its own: retain one to keep it longer than its owner. Handles
 * that it adopts must belong to a context of the runtime. It retains them, so your reference stays
 * yours to release, and what it returns is yours to free. */

OCLW_API cl_device_id oclw_device_cl_id(oclw_device *device);
OCLW_API cl_context oclw_device_cl_context(oclw_device *device);
OCLW_API cl_command_queue oclw_queue_cl(oclw_queue *queue);
OCLW_API cl_event oclw_event_cl(oclw_event *event);
/* This call and the next build the program for the device if need be, and then they block. */
OCLW_API cl_program oclw_program_cl(oclw_program *program, oclw_device *device);
/* A cl_kernel for your own launches: oclw sets no arguments on it. */
OCLW_API cl_kernel oclw_kernel_cl(oclw_kernel *kernel, oclw_device *device);

OCLW_API oclw_queue *oclw_queue_adopt(oclw_runtime *rt, cl_command_queue queue);
/* If it is a user event, set it before you free this or close. */
OCLW_API oclw_event *oclw_event_adopt(oclw_runtime *rt, cl_event event);
/* Your work on mem must be done. It holds the newest bytes again after a free or oclw_finish.
 * Adopting it again returns the same buffer, to be freed once more. An object that is shared with
 * OpenGL is acquired and released around each command that uses it. */
OCLW_API oclw_buffer *oclw_buffer_adopt(oclw_runtime *rt, cl_mem mem);
OCLW_API oclw_image *oclw_image_adopt(oclw_runtime *rt, cl_mem mem);

/* Lends a cl_mem that is up to date for what you enqueue next on this queue (NULL: the default). It
 * may be longer than the buffer. Until the release, other commands on the whole buffer or any slice
 * of it fail. Loans on one queue nest. It blocks only as a command would. */
OCLW_API cl_mem oclw_buffer_acquire(oclw_buffer *buffer, oclw_queue *queue, oclw_access access);
/* Ends a loan without waiting for your commands. `done` is the event of your last one, which stays
 * yours to release, or NULL for all that is on the queue. */
OCLW_API oclw_status oclw_buffer_release(oclw_buffer *buffer, cl_event done);
OCLW_API cl_mem oclw_image_acquire(oclw_image *image, oclw_queue *queue, oclw_access access);
OCLW_API oclw_status oclw_image_release(oclw_image *image, cl_event done);
