#include <math.h>

#include "checks/checks.h"

/* Returns where the row's entries beyond the diagonal begin. */
static int32_t survey_row(const Csr *matrix, int32_t i, Survey *survey)
{
    int32_t begin = matrix->start[i], end = matrix->start[i + 1], beyond = begin;
    double magnitude = 0, sum = 0;
    for (int32_t k = begin; k < end; k++) {
        magnitude += fabs(matrix->value[k]);
        sum += matrix->value[k];
        beyond += matrix->column[k] <= i;
    }
    double diagonal = beyond > begin && matrix->column[beyond - 1] == i ? matrix->value[beyond - 1] : 0;
    survey->row_sums[i] = magnitude;
    survey->diagonal[i] = diagonal;
    if (diagonal != 0) { /* half of magnitude + sum is the weight of the positive entries */
        double like = 0.5 * magnitude + 0.5 * (diagonal > 0 ? sum : -sum) - fabs(diagonal);
        survey->like_signed += like > 0 ? like / magnitude : 0;
    }
    if (end - begin > survey->longest_row)
        survey->longest_row = end - begin;
    return beyond;
}

INLINE void compare(Survey *survey, int32_t i, int32_t j, double difference)
{
    double size = survey->row_sums[i] < survey->row_sums[j] ? survey->row_sums[i] : survey->row_sums[j];
    if (difference != 0 && fabs(difference) > survey->asymmetry * size)
        survey->asymmetry = fabs(difference) / size;
}

/* Passes the entries of row j before column `limit`. No row has asked for them, so they have no mirror. */
INLINE int32_t pass_unmirrored(const Csr *matrix, int32_t j, int32_t k, int32_t limit, Survey *survey)
{
    for (; k < matrix->start[j + 1] && matrix->column[k] < limit; k++) {
        survey->unmirrored++;
        compare(survey, j, matrix->column[k], matrix->value[k]);
    }
    return k;
}

/* Rows ask row j for its entry (j, i) with rising i, so a cursor per row finds all mirrors in linear time. */
bool survey_matrix(const Csr *matrix, Arena *scratch, Survey *result)
{
    int32_t n = matrix->n, *cursor = TAKE(scratch, n, int32_t);
    if (!cursor)
        return false;
    Survey survey = *result;
    for (int32_t i = 0; i < n; i++) {
        int32_t beyond = cursor[i] = survey_row(matrix, i, &survey);
        for (int32_t k = matrix->start[i]; k < beyond && matrix->column[k] < i; k++) {
            int32_t j = matrix->column[k], at = pass_unmirrored(matrix, j, cursor[j], i, &survey);
            bool mirrored = at < matrix->start[j + 1] && matrix->column[at] == i;
            survey.unmirrored += !mirrored;
            compare(&survey, i, j, matrix->value[k] - (mirrored ? matrix->value[at] : 0));
            cursor[j] = at + mirrored;
        }
    }
    for (int32_t j = 0; j < n; j++)
        pass_unmirrored(matrix, j, cursor[j], n, &survey);
    *result = survey;
    return true;
}
