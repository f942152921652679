// A step of a cellular automaton.

kernel void advance(global uint *next, global const uint *cells, int n, int step) {
    int i = get_global_id(0);
    if (i < n) next[i] = (cells[max(i - 1, 0)] ^ (cells[i] | cells[min(i + 1, n - 1)])) + step;
}
