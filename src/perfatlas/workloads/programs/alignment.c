/* Global alignment of all pairs of some proteins (Needleman-Wunsch), two rows at a time.
 * Check: aligning the two reversed, and in the other order, gives the same score. */
#include "harness.h"

enum { SEQUENCES = 5, RESIDUES = 20, MATCH = 5, GAP = -4, MUTATED_ONE_IN = 4 };

static int substitution[RESIDUES][RESIDUES];

static int larger(int a, int b) { return a > b ? a : b; }

/* Reads both sequences from `a` and `b` onwards, in steps of `step`. */
static int align(const uint8_t *a, const uint8_t *b, long n, int step) {
    int *rows = allocate(2 * (n + 1), sizeof *rows), *above = rows, *row = rows + n + 1;
    for (long j = 0; j <= n; j++) above[j] = (int)j * GAP;
    for (long i = 0; i < n; i++) {
        const int *scores = substitution[a[i * step]];
        row[0] = above[0] + GAP;
        for (long j = 0; j < n; j++)
            row[j + 1] = larger(above[j] + scores[b[j * step]], larger(above[j + 1], row[j]) + GAP);
        int *finished = row;
        row = above;
        above = finished;
    }
    int score = above[n];
    free(rows);
    return score;
}

static int score_without_gaps(const uint8_t *a, const uint8_t *b, long n) {
    int score = 0;
    for (long i = 0; i < n; i++) score += substitution[a[i]][b[i]];
    return score;
}

static bool run(long n) {
    for (int a = 0; a < RESIDUES; a++)
        for (int b = 0; b < RESIDUES; b++) substitution[a][b] = a == b ? MATCH : 1 - (a + b) % 5;
    /* Each protein is one ancestor, shifted and mutated, so the best alignments have gaps. */
    uint8_t(*protein)[n] = allocate(SEQUENCES, sizeof *protein);
    for (int s = 0; s < SEQUENCES; s++)
        for (long i = 0; i < n; i++) {
            uint64_t own = random_bits((s + 2) * n + i);
            protein[s][i] = (own % MUTATED_ONE_IN ? random_bits(i + s) : own / MUTATED_ONE_IN) % RESIDUES;
        }
    bool right = true;
#pragma omp parallel for schedule(dynamic) reduction(& : right)
    for (int pair = 0; pair < SEQUENCES * SEQUENCES; pair++) {
        const uint8_t *a = protein[pair / SEQUENCES], *b = protein[pair % SEQUENCES];
        if (a >= b) continue;
        int score = align(a, b, n, 1);
        right &= score == align(b + n - 1, a + n - 1, n, -1);
        right &= score >= score_without_gaps(a, b, n) && score <= MATCH * n;
    }
    free(protein);
    return right;
}

int main(int argc, char **argv) {
    const Program program = {"alignment", "the length of a sequence", 4, 200, 1L << 16, false, run};
    return run_program(&program, argc, argv);
}
