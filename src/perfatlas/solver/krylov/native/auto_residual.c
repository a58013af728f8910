/* csr_residual with fewer loads. It adds in the same order, so it gives the same bits. */
#include "auto_rows.h"

typedef struct {
    const Csr *matrix;
    const double *x, *b;
    double *r;
} Operands;

static void residual(const void *arguments, Part part)
{
    const Operands a = *(const Operands *)arguments;
    const int32_t *start = a.matrix->start, *column = a.matrix->column;
    const double *value = a.matrix->value;
    Range rows = weighted_share(start, a.matrix->n, part);
    for (int64_t i = rows.begin; i < rows.end; i++) {
        int64_t k = start[i], end = start[i + 1];
        double sum = 0;
        for (; k + 4 <= end; k += 4) {
            Pair first = pair_times(column + k, value + k, a.x);
            Pair second = pair_times(column + k + 2, value + k + 2, a.x);
            sum = sum + first[0] + first[1] + second[0] + second[1];
        }
        for (; k < end; k++)
            sum += value[k] * a.x[column[k]];
        a.r[i] = a.b[i] - sum;
    }
}

void paired_residual(const Csr *matrix, Team team, const double *x, const double *b, double *r)
{
    static const Kernel without_fma = {residual, residual};
    team_run(team, &without_fma, &(Operands){matrix, x, b, r});
}
