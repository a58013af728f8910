/* The product of two sparse matrices, row by row (Gustavson). */
#include "multigrid/setup/blocks.h"

typedef struct {
    Blocks left, right;
} Factors;

/* The blocks are `height` by `depth` on the left and `depth` by `width` on the right. The common shapes come here as
 * constants, so that their loops unroll. */
INLINE void multiply_row(const Factors *a, Row *row, int height, int depth, int width)
{
    const int32_t *begin = a->right.begin, *end = a->right.end, *column = a->right.column;
    const double *values = a->right.value;
    for (int64_t k = a->left.begin[row->number], last = a->left.end[row->number]; k < last; k++) {
        const double *restrict left = a->left.value + k * height * depth;
        int64_t first = begin[a->left.column[k]], stop = end[a->left.column[k]];
        for (int64_t l = first; l < stop; l++) {
            const double *restrict right = values + l * depth * width;
            double *restrict sums = row_reach(row, column[l], height * width);
#pragma GCC unroll 6
            for (int r = 0; r < height; r++) {
                int c = 0;
                for (; c + LANES <= width; c += LANES) {
                    Vec sum = load(sums + r * width + c);
#pragma GCC unroll 6
                    for (int d = 0; d < depth; d++)
                        sum += broadcast(left[r * depth + d]) * load(right + d * width + c);
                    store(sums + r * width + c, sum);
                }
#pragma GCC unroll 3
                for (; c < width; c++) {
                    double sum = sums[r * width + c];
#pragma GCC unroll 6
                    for (int d = 0; d < depth; d++)
                        sum += left[r * depth + d] * right[d * width + c];
                    sums[r * width + c] = sum;
                }
            }
        }
        row->work += 1 + (stop - first) * height * width;
    }
    row_close(row, height * width);
}

ROW_KERNEL(scalars, Factors) { multiply_row(a, row, 1, 1, 1); }

ROW_KERNEL(blocks, Factors)
{
    int height = a->left.height, depth = a->left.width, width = a->right.width;
    if (height == 3 && depth == 3 && width == 6) /* a solid with its rigid-body modes */
        multiply_row(a, row, 3, 3, 6);
    else if (height == 6 && depth == 3 && width == 6)
        multiply_row(a, row, 6, 3, 6);
    else if (height == 6 && depth == 6 && width == 6)
        multiply_row(a, row, 6, 6, 6);
    else if (height == 3 && depth == 3 && width == 3)
        multiply_row(a, row, 3, 3, 3);
    else if (height == 2 && depth == 2 && width == 3) /* the same in a plane */
        multiply_row(a, row, 2, 2, 3);
    else if (height == 3 && depth == 2 && width == 3)
        multiply_row(a, row, 3, 2, 3);
    else if (height == 2 && depth == 2 && width == 2)
        multiply_row(a, row, 2, 2, 2);
    else
        multiply_row(a, row, height, depth, width);
}

bool blocks_multiply(Job *job, const Blocks *left, const Blocks *right, Blocks *result)
{
    *result = (Blocks){left->rows, right->columns, left->height, .width = right->width};
    bool scalar = block_size(left) == 1 && block_size(right) == 1;
    return blocks_build(job, job_team(job, left), scalar ? &scalars : &blocks, &(Factors){*left, *right},
                        2 * (left->count + right->count), result);
}
