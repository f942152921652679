// Two copies in one command, so that a sort's keys and values change together or not at all.
kernel IN_GROUPS void sort_commit(global WORD *keys, global WORD *values,
                                  global const WORD *new_keys, global const WORD *new_values,
                                  I key_words, I value_words, I chunk, INPUTS) {
    _Pragma("unroll 4") EACH_IN_CHUNK(at) {
        if (at < key_words) keys[at] = new_keys[at];
        if (at < value_words) values[at] = new_values[at];
    }
}
