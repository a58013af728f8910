/* Multigrid V-cycles for Poisson's equation on the unit square. Check: the known solution is reached. */
#include "harness.h"

enum { CYCLES = 5, SMOOTHING_SWEEPS = 2, LEAST_PARALLEL_SIDE = 64 };
static const double MAX_ERROR = 1e-5;

/* A grid of n cells a side has n + 1 points a side, and is zero on its boundary. */
#define AT(grid, i, j) (grid)[(i) * (n + 1) + (j)]
#define NEIGHBOURS(u, i, j) (AT(u, i - 1, j) + AT(u, i + 1, j) + AT(u, i, j - 1) + AT(u, i, j + 1))

static double *new_grid(long n) { return allocate((n + 1) * (n + 1), sizeof(double)); }

/* Red-black Gauss-Seidel: points of one colour read only the other, so rows are independent. */
static void smooth(long n, double *u, const double *f) {
    double area = 1.0 / (double)(n * n);
    for (int sweep = 0; sweep < 2 * SMOOTHING_SWEEPS; sweep++) {
#pragma omp parallel for if (n >= LEAST_PARALLEL_SIDE)
        for (long i = 1; i < n; i++)
            for (long j = 1 + (i + sweep) % 2; j < n; j += 2)
                AT(u, i, j) = (NEIGHBOURS(u, i, j) + area * AT(f, i, j)) / 4;
    }
}

/* The residual on the grid of n / 2 cells, by full weighting. */
static void restrict_residual(long n, const double *u, const double *f, double *coarse) {
    double *r = new_grid(n);
#pragma omp parallel for if (n >= LEAST_PARALLEL_SIDE)
    for (long i = 1; i < n; i++)
        for (long j = 1; j < n; j++)
            AT(r, i, j) = AT(f, i, j) + (NEIGHBOURS(u, i, j) - 4 * AT(u, i, j)) * (double)(n * n);
#pragma omp parallel for if (n >= LEAST_PARALLEL_SIDE)
    for (long i = 2; i < n; i += 2)
        for (long j = 2; j < n; j += 2) {
            double corners =
                AT(r, i - 1, j - 1) + AT(r, i - 1, j + 1) + AT(r, i + 1, j - 1) + AT(r, i + 1, j + 1);
            coarse[i / 2 * (n / 2 + 1) + j / 2] = (4 * AT(r, i, j) + 2 * NEIGHBOURS(r, i, j) + corners) / 16;
        }
    free(r);
}

/* Adds the bilinear interpolation of a grid of n / 2 cells. */
static void correct(long n, double *u, const double *coarse) {
#pragma omp parallel for if (n >= LEAST_PARALLEL_SIDE)
    for (long i = 1; i < n; i++) {
        const double *above = coarse + i / 2 * (n / 2 + 1), *below = coarse + (i + 1) / 2 * (n / 2 + 1);
        for (long j = 1; j < n; j++)
            AT(u, i, j) += (above[j / 2] + above[(j + 1) / 2] + below[j / 2] + below[(j + 1) / 2]) / 4;
    }
}

static void v_cycle(long n, double *u, const double *f) {
    smooth(n, u, f);
    if (n == 2) return;
    double *residual = new_grid(n / 2), *correction = new_grid(n / 2);
    restrict_residual(n, u, f, residual);
    v_cycle(n / 2, correction, residual);
    correct(n, u, correction);
    smooth(n, u, f);
    free(residual), free(correction);
}

/* u = bump(x) bump(y) is quadratic in each variable, so the five-point stencil is exact for it. */
static double bump(long i, long n) { return (double)(i * (n - i)) / (double)(n * n); }

static bool run(long n) {
    double *u = new_grid(n), *f = new_grid(n);
    for (long i = 1; i < n; i++)
        for (long j = 1; j < n; j++) AT(f, i, j) = 2 * (bump(i, n) + bump(j, n));
    for (int cycle = 0; cycle < CYCLES; cycle++) v_cycle(n, u, f);
    bool right = true;
    for (long i = 1; i < n; i++)
        for (long j = 1; j < n; j++) right &= fabs(AT(u, i, j) - bump(i, n) * bump(j, n)) < MAX_ERROR;
    free(u), free(f);
    return right;
}

int main(int argc, char **argv) {
    const Program program = {"multigrid", "the cells along a side", 8, 128, 1L << 14, true, run};
    return run_program(&program, argc, argv);
}
