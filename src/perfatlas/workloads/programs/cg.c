/* Conjugate gradients on a random sparse matrix in CSR form. Check: the known solution is reached. */
#include "harness.h"

enum { OFFSETS = 6, ROW_LENGTH = 2 * OFFSETS + 1, MAX_ITERATIONS = 200 };
static const double TOLERANCE = 1e-7, MAX_ERROR = 1e-4;

typedef struct {
    long rows;
    long *start;
    int32_t *column;
    double *value;
} Matrix;

/* Rows i and i + offset share one weight, so the matrix is symmetric; its diagonal dominates, so it is
 * positive definite. Rows are renumbered by a multiplier coprime to n, which scatters the columns. */
static Matrix random_matrix(long n) {
    const int64_t prime = 1000000007;
    Matrix a = {n, allocate(n + 1, sizeof(long)), allocate(n * ROW_LENGTH, sizeof(int32_t)),
                allocate(n * ROW_LENGTH, sizeof(double))};
    for (long i = 0; i <= n; i++) a.start[i] = i * ROW_LENGTH;
#pragma omp parallel for
    for (long i = 0; i < n; i++) {
        long row = i * prime % n, entry = a.start[row];
        double diagonal = 1;
        for (int k = 0; k < OFFSETS; k++) {
            long offset = 1 + (long)(random_bits(k) % (uint64_t)(n - 1));
            long after = (i + offset) % n, before = (i + n - offset) % n;
            a.column[entry] = (int32_t)(after * prime % n);
            diagonal -= a.value[entry++] = -random_unit(i * OFFSETS + k);
            a.column[entry] = (int32_t)(before * prime % n);
            diagonal -= a.value[entry++] = -random_unit(before * OFFSETS + k);
        }
        a.column[entry] = (int32_t)row;
        a.value[entry] = diagonal;
    }
    return a;
}

static void multiply(const Matrix *a, const double *x, double *y) {
#pragma omp parallel for
    for (long i = 0; i < a->rows; i++) {
        double sum = 0;
        for (long k = a->start[i]; k < a->start[i + 1]; k++) sum += a->value[k] * x[a->column[k]];
        y[i] = sum;
    }
}

static double dot(long n, const double *x, const double *y) {
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (long i = 0; i < n; i++) sum += x[i] * y[i];
    return sum;
}

/* Solves A x = r from x = 0, leaving the residual in r. */
static void solve(const Matrix *a, double *r, double *x) {
    long n = a->rows;
    double *p = allocate(n, sizeof *p), *q = allocate(n, sizeof *q);
    memcpy(p, r, n * sizeof *p);
    double squared = dot(n, r, r), goal = TOLERANCE * TOLERANCE * squared;
    for (int iteration = 0; iteration < MAX_ITERATIONS && squared > goal; iteration++) {
        multiply(a, p, q);
        double step = squared / dot(n, p, q), previous = squared;
#pragma omp parallel for
        for (long i = 0; i < n; i++) {
            x[i] += step * p[i];
            r[i] -= step * q[i];
        }
        squared = dot(n, r, r);
#pragma omp parallel for
        for (long i = 0; i < n; i++) p[i] = r[i] + squared / previous * p[i];
    }
    free(p), free(q);
}

static bool run(long n) {
    Matrix a = random_matrix(n);
    double *wanted = allocate(n, sizeof(double)), *b = allocate(n, sizeof *b), *x = allocate(n, sizeof *x);
    for (long i = 0; i < n; i++) wanted[i] = random_unit(i);
    multiply(&a, wanted, b);
    solve(&a, b, x);
    bool right = true;
    for (long i = 0; i < n; i++) right &= fabs(x[i] - wanted[i]) < MAX_ERROR;
    free(a.start), free(a.column), free(a.value), free(wanted), free(b), free(x);
    return right;
}

int main(int argc, char **argv) {
    const Program program = {"cg", "the number of rows", 8, 2000, 1L << 26, false, run};
    return run_program(&program, argc, argv);
}
