// Gather: an element is WORDS words, and an index has type T. n counts words.
kernel IN_GROUPS void gather_chunks(global WORD *to, global const WORD *from, I elements,
                                    global const T *indices, I chunk, INPUTS) {
    _Pragma("unroll 4") EACH_IN_CHUNK(at) {
        T index = indices[at / WORDS];
        WORD word = {0};
        if (index >= 0 && index < elements) word = from[(I)index * WORDS + at % WORDS];
        to[at] = word;
    }
}
