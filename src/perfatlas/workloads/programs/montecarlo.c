/* Gaussian pairs by Marsaglia's polar method, tallied in rings. Check: the tallies follow the known law. */
#include "harness.h"

enum { BATCH = 512, RINGS = 4 };
static const double MAX_STANDARD_ERRORS = 5;

static void tally_batch(long first, long count, long tally[RINGS]) {
    double uniform[2 * BATCH];
    for (long i = 0; i < 2 * count; i++) uniform[i] = 2 * random_unit(2 * (uint64_t)first + i) - 1;
    for (long i = 0; i < count; i++) {
        double x = uniform[2 * i], y = uniform[2 * i + 1], square = x * x + y * y;
        if (square >= 1 || square == 0) continue;
        double scale = sqrt(-2 * log(square) / square), radius = scale * sqrt(square);
        tally[radius < RINGS - 1 ? (int)radius : RINGS - 1]++;
    }
}

/* The chance that a standard Gaussian pair lies farther than `ring` from the origin. */
static double beyond(int ring) { return ring < RINGS ? exp(-ring * ring / 2.0) : 0; }

static bool run(long pairs) {
    long tally[RINGS] = {0};
#pragma omp parallel for reduction(+ : tally[:RINGS])
    for (long first = 0; first < pairs; first += BATCH)
        tally_batch(first, pairs - first < BATCH ? pairs - first : BATCH, tally);
    bool right = true;
    for (int ring = 0; ring < RINGS; ring++) {
        double chance = PI / 4 * (beyond(ring) - beyond(ring + 1)), expected = chance * (double)pairs;
        right &= fabs((double)tally[ring] - expected) < MAX_STANDARD_ERRORS * sqrt(expected * (1 - chance));
    }
    return right;
}

int main(int argc, char **argv) {
    const Program program = {"montecarlo", "the number of pairs", 1000, 100000, 1L << 30, false, run};
    return run_program(&program, argc, argv);
}
