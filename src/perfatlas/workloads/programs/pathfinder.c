/* The cheapest path through a grid of costs, by dynamic programming; each step goes down or diagonally down.
 * Check: the cheapest path from the bottom up costs the same, and no straight column is cheaper. */
#include "harness.h"

enum { MAX_COST = 10 };

static int smaller(int a, int b) { return a < b ? a : b; }

/* Starts at the row `first` and moves `step` entries from each row to the next. */
static int cheapest(long n, const int *first, long step) {
    int *totals = allocate(2 * n, sizeof *totals);
#pragma omp parallel
    for (long i = 0; i < n; i++) {
        const int *cost = first + i * step, *before = totals + i % 2 * n;
        int *after = totals + (i + 1) % 2 * n;
#pragma omp for
        for (long j = 0; j < n; j++)
            after[j] = cost[j] + smaller(before[j], smaller(before[j - (j > 0)], before[j + (j < n - 1)]));
    }
    int best = INT32_MAX;
    for (long j = 0; j < n; j++) best = smaller(best, totals[n % 2 * n + j]);
    free(totals);
    return best;
}

static bool run(long n) {
    int *cost = allocate(n * n, sizeof *cost), straight = 0;
#pragma omp parallel for
    for (long i = 0; i < n * n; i++) cost[i] = 1 + (int)(random_bits(i) % MAX_COST);
    int down = cheapest(n, cost, n), up = cheapest(n, cost + (n - 1) * n, -n);
    for (long i = 0; i < n; i++) straight += cost[i * n];
    free(cost);
    return down == up && down >= n && down <= straight;
}

int main(int argc, char **argv) {
    const Program program = {"pathfinder", "the cells along a side", 2, 500, 1L << 15, false, run};
    return run_program(&program, argc, argv);
}
