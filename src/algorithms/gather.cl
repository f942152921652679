// Gather: an element is WORDS words of type V, and an index has type T. `n` counts words.
kernel IN_GROUPS void gather_chunks(global void *to, global const void *from, ulong elements,
                                    global const T *indices, ulong n, ulong chunk) {
    _Pragma("unroll 4") for (ulong at = CHUNK_START + ME, end = CHUNK_END; at < end; at += GROUP) {
        ulong index = indices[at / WORDS]; // A negative one becomes too large.
        global const V *word = (global const V *)from + index * WORDS + at % WORDS;
        ((global V *)to)[at] = index < elements ? *word : 0;
    }
}
