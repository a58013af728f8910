/* Radix-2 complex FFT. Check: a few outputs match the defining sum, and the inverse gives the input back. */
#include "harness.h"

#include <complex.h>

enum { CHECKED_OUTPUTS = 2 };
static const double MAX_ERROR = 1e-9;

static double complex sample(long i) { return random_unit(2 * i) - 0.5 + (random_unit(2 * i + 1) - 0.5) * I; }

static void reverse_bits(long n, double complex *x) {
#pragma omp parallel for
    for (long i = 0; i < n; i++) {
        long j = 0;
        for (long bit = 1; bit < n; bit *= 2) j = 2 * j + ((i & bit) != 0);
        if (i < j) { /* the lower index of a pair swaps it, so no two threads touch one entry */
            double complex kept = x[i];
            x[i] = x[j];
            x[j] = kept;
        }
    }
}

/* roots[k] is exp(-2 pi i k / n), for k below n / 2. */
static void transform(long n, double complex *x, const double complex *roots) {
    reverse_bits(n, x);
    for (long half = 1, stride = n / 2; half < n; half *= 2, stride /= 2) {
#pragma omp parallel for
        for (long butterfly = 0; butterfly < n / 2; butterfly++) {
            long k = butterfly & (half - 1), top = 2 * butterfly - k;
            double complex turned = roots[k * stride] * x[top + half];
            x[top + half] = x[top] - turned;
            x[top] += turned;
        }
    }
}

static bool matches_definition(long n, const double complex *spectrum, const double complex *roots, long k) {
    double complex sum = 0;
    for (long i = 0; i < n; i++) {
        long power = (long)((int64_t)i * k & (n - 1));
        sum += sample(i) * (power < n / 2 ? roots[power] : -roots[power - n / 2]);
    }
    return cabs(sum - spectrum[k]) < MAX_ERROR * (double)n;
}

static bool run(long n) {
    double complex *x = allocate(n, sizeof *x), *roots = allocate(n / 2, sizeof *roots);
#pragma omp parallel for
    for (long k = 0; k < n / 2; k++) roots[k] = cexp(-2 * PI * I * (double)k / (double)n);
#pragma omp parallel for
    for (long i = 0; i < n; i++) x[i] = sample(i);
    transform(n, x, roots);
    bool right = true;
    for (int k = 0; k < CHECKED_OUTPUTS; k++)
        right &= matches_definition(n, x, roots, random_bits(k) & (n - 1));

    /* The inverse is the same transform between two conjugations. */
#pragma omp parallel for
    for (long i = 0; i < n; i++) x[i] = conj(x[i]) / (double)n;
    transform(n, x, roots);
#pragma omp parallel for reduction(& : right)
    for (long i = 0; i < n; i++) {
        double complex error = conj(x[i]) - sample(i);
        right &= fabs(creal(error)) + fabs(cimag(error)) < MAX_ERROR;
    }
    free(x), free(roots);
    return right;
}

int main(int argc, char **argv) {
    const Program program = {"fft", "the number of points", 8, 16384, 1L << 28, true, run};
    return run_program(&program, argc, argv);
}
