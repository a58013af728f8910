/* Sorts the same keys twice: by merging, with tasks, and by radix passes. Check: both agree, and ascend. */
#include "harness.h"

enum { LEAST_TASK = 4096, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, KEY_BITS = 32, CHUNKS = 16 };

static void merge(const uint32_t *from, long half, long n, uint32_t *to) {
    long left = 0, right = half;
    for (long i = 0; i < n; i++)
        to[i] = right == n || (left < half && from[left] <= from[right]) ? from[left++] : from[right++];
}

/* Both arrays hold the keys on entry, so each level can merge into the other without copying back. */
static void merge_sort(uint32_t *sorted, uint32_t *spare, long n) {
    if (n < 2) return;
    long half = n / 2;
    if (n < LEAST_TASK) {
        merge_sort(spare, sorted, half);
        merge_sort(spare + half, sorted + half, n - half);
    } else {
#pragma omp task
        merge_sort(spare, sorted, half);
        merge_sort(spare + half, sorted + half, n - half);
#pragma omp taskwait
    }
    merge(spare, half, n, sorted);
}

/* One stable counting pass. Each chunk owns a run of places for each digit, so chunks are independent. */
static void radix_pass(const uint32_t *from, uint32_t *to, int64_t n, int shift) {
    long place[CHUNKS][DIGITS] = {{0}}, next = 0;
#pragma omp parallel for
    for (int chunk = 0; chunk < CHUNKS; chunk++)
        for (long i = chunk * n / CHUNKS; i < (chunk + 1) * n / CHUNKS; i++)
            place[chunk][from[i] >> shift & (DIGITS - 1)]++;
    for (int digit = 0; digit < DIGITS; digit++)
        for (int chunk = 0; chunk < CHUNKS; chunk++) {
            long count = place[chunk][digit];
            place[chunk][digit] = next;
            next += count;
        }
#pragma omp parallel for
    for (int chunk = 0; chunk < CHUNKS; chunk++)
        for (long i = chunk * n / CHUNKS; i < (chunk + 1) * n / CHUNKS; i++)
            to[place[chunk][from[i] >> shift & (DIGITS - 1)]++] = from[i];
}

static bool run(long n) {
    uint32_t *merged = allocate(n, sizeof *merged), *counted = allocate(n, sizeof *counted);
    uint32_t *spare = allocate(n, sizeof *spare);
    for (long i = 0; i < n; i++) merged[i] = counted[i] = spare[i] = (uint32_t)random_bits(i);
#pragma omp parallel
#pragma omp single
    merge_sort(merged, spare, n);
    for (int shift = 0; shift < KEY_BITS; shift += 2 * DIGIT_BITS) {
        radix_pass(counted, spare, n, shift);
        radix_pass(spare, counted, n, shift + DIGIT_BITS);
    }
    bool right = true;
    for (long i = 0; i < n; i++) right &= merged[i] == counted[i] && (i == 0 || merged[i - 1] <= merged[i]);
    free(merged), free(counted), free(spare);
    return right;
}

int main(int argc, char **argv) {
    const Program program = {"sort", "the number of keys", 2, 40000, 1L << 30, false, run};
    return run_program(&program, argc, argv);
}
