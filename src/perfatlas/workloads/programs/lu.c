/* Dense LU with partial pivoting, then a solve. Check: the solution satisfies the original equations. */
#include "harness.h"

static const double MAX_RESIDUAL_PER_ROW = 1e-10;

/* The matrix, with the right-hand side as column n. */
static double entry(long n, long i, long j) { return random_unit(i * (n + 1) + j) - 0.5; }

static void bring_up_pivot(long n, double (*a)[n + 1], long k) {
    long best = k;
    for (long i = k + 1; i < n; i++)
        if (fabs(a[i][k]) > fabs(a[best][k])) best = i;
    for (long j = 0; j <= n; j++) {
        double kept = a[k][j];
        a[k][j] = a[best][j];
        a[best][j] = kept;
    }
}

static void factorise(long n, double (*a)[n + 1]) {
    for (long k = 0; k < n; k++) {
        bring_up_pivot(n, a, k);
#pragma omp parallel for
        for (long i = k + 1; i < n; i++) {
            double factor = a[i][k] /= a[k][k];
            for (long j = k + 1; j <= n; j++) a[i][j] -= factor * a[k][j];
        }
    }
}

static bool run(long n) {
    double(*a)[n + 1] = allocate(n, sizeof *a), *x = allocate(n, sizeof *x), largest = 1;
    for (long i = 0; i < n; i++)
        for (long j = 0; j <= n; j++) a[i][j] = entry(n, i, j);
    factorise(n, a);
    for (long i = n - 1; i >= 0; i--) {
        double sum = a[i][n];
        for (long j = i + 1; j < n; j++) sum -= a[i][j] * x[j];
        x[i] = sum / a[i][i];
        largest = fmax(largest, fabs(x[i]));
    }
    bool right = true;
    for (long i = 0; i < n; i++) {
        double residual = entry(n, i, n);
        for (long j = 0; j < n; j++) residual -= entry(n, i, j) * x[j];
        right &= fabs(residual) < MAX_RESIDUAL_PER_ROW * (double)n * largest;
    }
    free(a), free(x);
    return right;
}

int main(int argc, char **argv) {
    const Program program = {"lu", "the number of rows", 2, 128, 1L << 15, false, run};
    return run_program(&program, argc, argv);
}
