/* -- Quirks: how a driver departs from what the specification suggests ----------------------------
 *
 * All zeros is an unknown driver, which gets what the specification promises. devices/drivers.c
 * says which driver has which. A wrap is a CL_MEM_USE_HOST_PTR object. */

typedef struct {
    /* The flags come first: the table of drivers numbers them by their offsets. */
    bool layered;    /* it runs on Direct3D or Vulkan, so the GPU may have a native driver too */
    bool integrated; /* it is part of the processor, even if it says that it has its own memory */

    /* Programs and launches */
    bool compiles_per_shape;   /* each new local size costs a compile */
    bool slow_export;          /* asking for a binary compiles every kernel */
    bool renames_kernels;      /* a name that is also a built-in function's gets a prefix */
    bool splits_options;       /* build options are split at every space, quoted or not */
    bool strips_single_quotes; /* from build options, as a shell does: -DA='0' is 0 */
    bool builds_clash;         /* two builds at once may crash it */
    bool trusts_binaries;      /* it aborts on a binary that it did not write */
    bool bad_empty_info;       /* parameter info breaks the build of a kernel with no parameters */
    bool refuses_null_buffer;  /* a pointer parameter takes no NULL */
    bool short_offsets;        /* a global offset plus a local id must be below 2^31 */
    bool understates_groups;   /* every kernel runs the device's largest groups, but reports less */
    bool ranges_clash;         /* it aborts if one compiled kernel runs over two ranges at once */
    bool drops_guards;         /* before a loop, a whole group may follow its first item's guard */
    bool short_loops;          /* a work-item's loops stop after 65,535 rounds in all */

    /* Measured, and not faults */
    bool bundles_pay;      /* light kernels gain from several items to a work-item */
    bool shapes_keep_code; /* a kernel's machine code does not depend on the shape of its groups */

    /* Queues */
    bool runs_unflushed;    /* commands start at once, and a flush only costs time */
    bool waits_spin;        /* a wait keeps a core busy for as long as it lasts */
    bool flush_blocks;      /* a flush runs the queue to its end */
    bool weak_finish;       /* clFinish and blocking calls skip what any thread has flushed */
    bool finish_locks;      /* no other thread can use a queue during its clFinish */
    bool gl_release_waits;  /* releasing an object to OpenGL waits for the whole queue */
    bool counts_ticks;      /* the times of events are in units of 125/3 ns */
    bool reads_land_late;   /* later commands do not see what a small read has fetched */
    bool bad_out_of_order;  /* threads that wait on out-of-order queues can deadlock */
    bool queues_clash;      /* kernels that run on several queues at once corrupt its memory */
    bool reads_die_at_exit; /* a large read runs a kernel, whose code its exit handlers free */
    bool fragile_queues;    /* releasing a queue can crash, so oclw_close leaks them */

    /* Wraps: see oclw__wrap_use_of */
    bool bad_wraps;     /* a wrap is always a second copy of the array, or worse */
    bool wraps_cached;  /* a discrete GPU keeps a copy of a wrap in its own memory */
    bool wraps_pin;     /* transfers from and to the array of a wrap skip a staging copy */
    bool pins_need_map; /* but only while the wrap is mapped */

    /* Other memory. A view is a sub-buffer. */
    bool checks_bounds;       /* it checks bounds by object, so none may be larger than asked for */
    bool images_race;         /* a launch does not keep its images alive */
    bool views_race;          /* releasing a view that is in flight crashes */
    bool views_linger;        /* so does releasing one that its thread still holds after a wait */
    bool views_clash;         /* releasing views that overlap corrupts the driver */
    bool views_set_up_anew;   /* each view of an object that no command has used sets it up again */
    bool bad_views;           /* a kernel sees every view at its parent's start */
    bool bad_view_overlays;   /* an image over a view crashes, or shows other bytes */
    bool bad_wrap_overlays;   /* an image over a wrap is refused */
    bool lone_overlays_crash; /* a command needs another memory object beside an image over one */
    bool bad_peer_copies;     /* a copy between two devices of one context is lost */
    bool bad_host_pitches;    /* a rectangle of a buffer is taken to have no gaps on the host */
    bool bad_tall_rects;      /* so is one whose height would fill its row pitch, on both ends */
    bool first_layer_only;    /* a buffer copies only to and from the first layer of a 1D array */
    bool short_fills;         /* a fill goes wrong past an object's first 4 GiB */
    bool refuses_end_rects;   /* some rectangles near a buffer's end are refused */

    unsigned wrap_multiple;  /* if not 0, a wrap is copied unless this divides address and size */
    unsigned id_bits;        /* if not 0, global ids must fit in so many bits */
    const char *source_name; /* if its logs may ignore #line: what they call the source */
    /* Names of environment variables, with spaces between, or NULL. */
    const char *build_variables;  /* their values change what a build gives */
    const char *option_variables; /* they hold build options, which may name files */
} oclw__quirks;
