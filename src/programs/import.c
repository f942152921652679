/* -- Reading an export ----------------------------------------------------------------------------
 *
 * It has a mark, a version, hashes of its options, and then a part for each device: the device's
 * name, its driver's version, the build as written, and a string that holds the edited builds. */

#define OCLW__EXPORT_MARK "\211oclwPRG"
#define OCLW__MARK_SIZE 8
#define OCLW__UNKNOWN_OPTIONS "?"
#define OCLW__USUAL_KEY "" /* of the usual build, where that is not the one as written */

typedef struct oclw__exported_edit {
    struct oclw__exported_edit *next;
    const char *key; /* see oclw__write_order_key */
    oclw__packed packed;
} oclw__exported_edit;

typedef struct oclw__exported_device {
    struct oclw__exported_device *next;
    const char *name, *driver;
    oclw__packed as_written;
    oclw__exported_edit *edited;
    size_t edited_bytes;
} oclw__exported_device;

typedef struct {
    const char *problem; /* NULL unless the file is of no use */
    const char *options; /* what oclw__recipe_hash gave for it, or OCLW__UNKNOWN_OPTIONS */
    oclw__exported_device *devices; /* the last first */
} oclw__export;

/* Returns NULL, or what is wrong with the file. The binaries stay in its bytes. */
static const char *oclw__export_read(oclw__export *to, oclw__arena *arena, oclw__bytes file) {
    const oclw__digest zero = OCLW__ZERO;
    if (!oclw__checksum_remove(&file, zero) || file.size < OCLW__MARK_SIZE)
        return "it is damaged or cut short";
    oclw__bytes body = oclw__bytes_of(file.data + OCLW__MARK_SIZE, file.size - OCLW__MARK_SIZE);
    oclw__codec in = oclw__reader(arena, body, 0);
    in.version = oclw__codec_number(&in, 0, OCLW__FORMAT);
    if (!in.version) return "a newer version of oclw wrote it";
    to->options = in.version > 1 ? oclw__codec_string(&in, NULL) : OCLW__UNKNOWN_OPTIONS;
    while (in.rest.size && !in.failed) {
        oclw__exported_device *device = OCLW__ARENA_NEW(arena, oclw__exported_device, 1);
        if (!device) break;
        device->next = to->devices;
        to->devices = device;
        device->name = oclw__codec_string(&in, NULL);
        device->driver = oclw__codec_string(&in, NULL);
        oclw__codec_build(&in, &device->as_written);

        oclw__codec edits = oclw__reader(arena, oclw__bytes_of(NULL, 0), in.version);
        if (in.version > 1) edits.rest = oclw__codec_bytes(&in, edits.rest);
        device->edited_bytes = edits.rest.size;
        while (edits.rest.size && !edits.failed) {
            oclw__exported_edit *edit = OCLW__ARENA_NEW(arena, oclw__exported_edit, 1);
            if (!edit) break;
            edit->next = device->edited;
            device->edited = edit;
            edit->key = oclw__codec_string(&edits, NULL);
            oclw__codec_build(&edits, &edit->packed);
        }
        in.failed |= edits.failed;
    }
    return in.failed ? "it is malformed" : NULL;
}

/* The part for a device: from the same driver if there is one, else for the driver to judge. Among
 * equals, it is the one with the most edited builds. NULL if there is none. */
static const oclw__exported_device *oclw__export_choose(const oclw__export *from,
                                                        const oclw_device_info *info) {
    const oclw__exported_device *chosen = NULL;
    size_t best = 0;
    for (const oclw__exported_device *device = from->devices; device; device = device->next) {
        size_t merit = device->edited_bytes;
        if (!strcmp(device->driver, info->driver_version)) merit += OCLW__MAX_FILE;
        if (strcmp(device->name, info->name) != 0 || merit < best) continue;
        best = merit;
        chosen = device;
    }
    return chosen;
}

/* NULL if the part has no edited build with this key. */
static const oclw__packed *oclw__export_find(const oclw__exported_device *device, const char *key) {
    const oclw__exported_edit *edit = device->edited;
    while (edit && strcmp(edit->key, key) != 0) edit = edit->next;
    return edit ? &edit->packed : NULL;
}
