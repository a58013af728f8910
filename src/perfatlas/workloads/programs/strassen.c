/* Strassen's matrix product, with tasks. Check (Freivalds): C x equals A (B x) for a random x. */
#include "harness.h"

enum { LEAF_SIDE = 32, PRODUCTS = 7, QUARTERS = 4 };
static const double MAX_ERROR_PER_ROW = 1e-9;

/* Product p multiplies the sums of A's and B's quarters with these signs, and adds into C's with these. */
static const int OF_A[PRODUCTS][QUARTERS] = {{1, 0, 0, 1}, {0, 0, 1, 1},  {1, 0, 0, 0}, {0, 0, 0, 1},
                                             {1, 1, 0, 0}, {-1, 0, 1, 0}, {0, 1, 0, -1}};
static const int OF_B[PRODUCTS][QUARTERS] = {{1, 0, 0, 1}, {1, 0, 0, 0}, {0, 1, 0, -1}, {-1, 0, 1, 0},
                                             {0, 0, 0, 1}, {1, 1, 0, 0}, {0, 0, 1, 1}};
static const int INTO_C[PRODUCTS][QUARTERS] = {{1, 0, 0, 1},  {0, 0, 1, -1}, {0, 1, 0, 1}, {1, 0, 1, 0},
                                               {-1, 1, 0, 0}, {0, 0, 0, 1},  {1, 0, 0, 0}};

static long quarter_start(long n, int quarter) { return quarter / 2 * (n / 2) * n + quarter % 2 * (n / 2); }

static void add_block(long side, double sign, const double *from, long from_row, double *to, long to_row) {
    for (long i = 0; i < side; i++)
        for (long j = 0; j < side; j++) to[i * to_row + j] += sign * from[i * from_row + j];
}

static double *sum_of_quarters(long n, const double *matrix, const int signs[QUARTERS]) {
    double *sum = allocate(n * n / QUARTERS, sizeof *sum);
    for (int q = 0; q < QUARTERS; q++)
        if (signs[q]) add_block(n / 2, signs[q], matrix + quarter_start(n, q), n, sum, n / 2);
    return sum;
}

static double *multiply(long n, const double *a, const double *b) {
    double *c = allocate(n * n, sizeof *c), *products[PRODUCTS];
    if (n <= LEAF_SIDE) {
        for (long i = 0; i < n; i++)
            for (long k = 0; k < n; k++) {
                double factor = a[i * n + k];
                for (long j = 0; j < n; j++) c[i * n + j] += factor * b[k * n + j];
            }
        return c;
    }
    for (int p = 0; p < PRODUCTS; p++) {
#pragma omp task shared(products)
        {
            double *left = sum_of_quarters(n, a, OF_A[p]), *right = sum_of_quarters(n, b, OF_B[p]);
            products[p] = multiply(n / 2, left, right);
            free(left), free(right);
        }
    }
#pragma omp taskwait
    for (int p = 0; p < PRODUCTS; p++) {
        for (int q = 0; q < QUARTERS; q++)
            if (INTO_C[p][q]) add_block(n / 2, INTO_C[p][q], products[p], n / 2, c + quarter_start(n, q), n);
        free(products[p]);
    }
    return c;
}

static double *times_vector(long n, const double *matrix, const double *x) {
    double *y = allocate(n, sizeof *y);
    for (long i = 0; i < n; i++)
        for (long j = 0; j < n; j++) y[i] += matrix[i * n + j] * x[j];
    return y;
}

static bool run(long n) {
    double *a = allocate(2 * n * n + n, sizeof *a), *b = a + n * n, *x = b + n * n, *c = NULL;
    for (long i = 0; i < 2 * n * n + n; i++) a[i] = random_unit(i) - 0.5;
#pragma omp parallel
#pragma omp single
    c = multiply(n, a, b);
    double *bx = times_vector(n, b, x), *abx = times_vector(n, a, bx), *cx = times_vector(n, c, x);
    bool right = true;
    for (long i = 0; i < n; i++) right &= fabs(cx[i] - abx[i]) < MAX_ERROR_PER_ROW * (double)n;
    free(a), free(c), free(bx), free(abx), free(cx);
    return right;
}

int main(int argc, char **argv) {
    const Program program = {"strassen", "the number of rows", 2, 128, 1L << 14, true, run};
    return run_program(&program, argc, argv);
}
