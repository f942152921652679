// The first look at a call's offsets. It fills `firsts`, and leaves in found[0] the complement of
// the index of the first faulty offset, if there is one.
//
// A sort gives it a `sort_chunk`. Each segment longer than `longest` is then cut into such chunks,
// which found[1] counts. `owners` gets each one's segment, and the first chunk of that segment.
kernel IN_GROUPS void survey_offsets(global uint *found, global I *firsts, global I *owners,
                                     global const O *offsets, I segments, I elements, I cell,
                                     I longest, I sort_chunk, uint most_chunks, I chunk, INPUTS) {
    EACH_IN_CHUNK(at) {
        if (at <= elements / cell + 2)
            firsts[at] =
                at * cell < elements ? search_offsets(offsets, at * cell, 0, segments) : segments;
        if (at > segments) continue;
        O start = at ? offsets[at - 1] : 0, stop = offsets[at];
        if (stop < start || stop > (at ? elements : 0) || (at == segments && stop != elements)) {
            atomic_max(&found[0], ~(uint)min(at, (I)INT_MAX));
        } else if (sort_chunk && stop - start > longest) {
            uint count = (stop - start - 1) / sort_chunk + 1, first = atomic_add(&found[1], count);
            for (uint own = first; own - first < count && own < most_chunks; own++)
                owners[2 * own] = at - 1, owners[2 * own + 1] = first;
        }
    }
}
