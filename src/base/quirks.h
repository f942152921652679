/* -- Where a driver needs other treatment than the specification suggests ---------------------- */

typedef struct {
    bool compiles_per_shape; /* each new local size costs a compile */
    bool slow_export;        /* asking for a binary compiles every kernel */
    bool renames_kernels;    /* one that is named like a built-in function gets a prefix */
    bool checks_bounds;      /* of whole memory objects, so none may be larger than asked for */
    bool bad_wraps;          /* a CL_MEM_USE_HOST_PTR object may be read before its upload */
    bool wraps_pin;          /* such an object pins its pages for all transfers */
    bool reads_land_late;    /* later commands do not see what a small read has fetched */
    bool runs_unflushed;     /* commands start at once, and a flush only costs time */
    bool flush_blocks;       /* a flush runs the queue to its end */
    bool weak_finish;        /* clFinish and blocking calls skip what any thread has flushed */
    bool bad_out_of_order;   /* threads that wait on such queues can deadlock */
    bool queues_clash;       /* kernels that run on several queues at once corrupt its memory */
    bool views_race;         /* sub-buffers must not be released in flight */
    bool views_linger;       /* nor while its own thread holds them, just after a wait */
    bool images_race;        /* a launch does not keep its images alive */
    bool views_clash;        /* releasing sub-buffers that overlap corrupts the driver */
    bool bad_views;          /* a kernel sees every sub-buffer at its parent's start */
    bool bad_host_pitches;   /* a rectangle of a buffer is taken to be tight on the host */
    bool bad_tall_rects;     /* one whose height would fill its row pitch is taken to be tight */
    bool fragile_queues;     /* releasing a queue can crash, so oclw_close leaks them */
    const char *source_name; /* if its logs ignore #line: what they call the source */
} oclw__quirks;
