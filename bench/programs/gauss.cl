// A step of Gaussian elimination, in two kernels.

// The matrix has n rows of n + 1 numbers: the last column is the right-hand side.
kernel void find_factors(global float *factors, global const float *a, int n, int k) {
    int i = k + 1 + get_global_id(0);
    if (i < n) factors[i] = a[i * (n + 1) + k] / a[k * (n + 1) + k];
}

kernel void subtract_rows(global float *a, global const float *factors, int n, int k) {
    int j = k + 1 + get_global_id(0), i = k + 1 + get_global_id(1);
    if (i >= n || j > n) return;
    a[i * (n + 1) + j] -= factors[i] * a[k * (n + 1) + j];
}
