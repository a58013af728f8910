/* Scaling changes no pivot's place. It keeps single precision within its range, and gives "small" a meaning. */
#include <float.h>
#include <math.h>

#include "multifrontal/frontal.h"

/* Scales each hollow step so that its largest entry beside a firm one is 1, and its pivot should become about that. */
static void scale_hollows(const Csr *matrix, const Factorisation *factors, const bool *hollow)
{
    const Plan *plan = factors->plan;
    double *const *scale = factors->scale;
    for (int32_t i = 0; i < plan->n; i++) {
        for (int32_t k = matrix->start[i]; k < matrix->start[i + 1]; k++) {
            int32_t steps[2] = {plan->step[0][i], plan->step[1][matrix->column[k]]};
            if (hollow[steps[0]] == hollow[steps[1]])
                continue;
            int side = hollow[steps[1]];
            double size = fabs(matrix->value[k]) * scale[!side][steps[!side]];
            if (size > scale[side][steps[side]])
                scale[side][steps[side]] = size;
        }
    }
    for (int32_t j = 0; j < plan->n; j++) {
        for (int side = 0; hollow[j] && side < 2; side++)
            scale[side][j] = scale[side][j] >= DBL_MIN ? 1 / scale[side][j] : 1;
        if (plan->sides == 1)
            scale[1][j] = scale[0][j];
    }
}

double choose_scales(const Csr *matrix, const Factorisation *factors, bool *hollow)
{
    const Plan *plan = factors->plan;
    int64_t signs = 0, hollows = 0;
    for (int32_t i = 0; i < plan->n; i++) {
        double diagonal = 0, largest = 0;
        int32_t step = plan->step[0][i], partner = plan->partner[i];
        for (int32_t k = matrix->start[i]; k < matrix->start[i + 1]; k++) {
            diagonal = matrix->column[k] == partner ? matrix->value[k] : diagonal;
            largest = fabs(matrix->value[k]) > largest ? fabs(matrix->value[k]) : largest;
        }
        hollow[step] = diagonal == 0 || (partner == i && fabs(diagonal) <= DBL_EPSILON * largest);
        hollows += hollow[step];
        signs += hollow[step] ? 0 : diagonal > 0 ? 1 : -1;
        factors->scale[0][step] = factors->scale[1][step] = hollow[step] ? 0 : 1 / sqrt(fabs(diagonal));
    }
    if (hollows)
        scale_hollows(matrix, factors, hollow);
    return signs >= 0 ? 1 : -1;
}
