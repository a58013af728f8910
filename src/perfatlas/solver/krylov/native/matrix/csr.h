/* Square matrices in compressed sparse rows. */
#pragma once

#include "base/team.h"

/* Fewer entries than this do not repay waking a thread. */
enum { ENTRIES_PER_THREAD = 25000 };

typedef struct {
    int32_t n;
    const int32_t *start, *column;
    const double *value;
} Csr;

/* operands.py has the same numbers. */
typedef enum { SOUND, MALFORMED, NOT_FINITE, UNSORTED } Flaw;

/* Every other function needs SOUND indices. `stored` is the length of `column` and of `value`. */
Flaw csr_inspect(const Csr *matrix, int32_t columns, int64_t stored, bool values_too);

bool all_finite(const double *values, int64_t count);

/* The sum of value[k] x[column[k]] over [k, end). */
INLINE double sparse_dot(const int32_t *column, const double *value, int64_t k, int64_t end, const double *x)
{
    double sum = 0;
    if (end - k >= 2 * LANES) {
        Vec sums = splat(0);
        for (; k + LANES <= end; k += LANES)
            sums += load(value + k) * gather(x, column + k);
        sum = total(sums);
    }
    for (; k < end; k++)
        sum += value[k] * x[column[k]];
    return sum;
}
