/* Breadth-first levels of the matrix's graph, from a row at its rim. */
#include <math.h>

#include "checks/checks.h"

/* A row longer than this times the root of n would put most of the graph into one level. */
#define DENSE_ROW 10
enum { ROWS_AHEAD = 8 };

/* Marks only rise, so each row is searched at most twice, even where the pattern is not symmetric. */
typedef enum { UNSEEN, SCOUTED, PLACED } Mark;

typedef struct {
    Csr matrix;
    uint8_t *mark;
    int32_t *queue, *widths, levels;
} Search;

/* Gives `mark` to the rows with a lower one that `root` reaches. Returns a shortest row of the last level. */
static int32_t spread(Search *search, int32_t root, Mark mark)
{
    const int32_t *start = search->matrix.start, *column = search->matrix.column;
    uint8_t *restrict marks = search->mark;
    int32_t *restrict queue = search->queue, begin = 0, end = 1, rim = root;
    marks[queue[0] = root] = mark;
    while (begin < end) {
        if (mark == PLACED)
            search->widths[search->levels++] = end - begin;
        rim = queue[begin];
        for (int32_t level_end = end; begin < level_end; begin++) {
            if (begin + 2 * ROWS_AHEAD < end) { /* a level's rows lie all over the matrix */
                __builtin_prefetch(start + queue[begin + 2 * ROWS_AHEAD]);
                __builtin_prefetch(column + start[queue[begin + ROWS_AHEAD]]);
            }
            int32_t row = queue[begin], row_end = start[row + 1];
            if (row_end - start[row] < start[rim + 1] - start[rim])
                rim = row;
            for (int32_t k = start[row]; k < row_end; k++)
                if (marks[column[k]] < mark)
                    marks[queue[end++] = column[k]] = mark;
        }
    }
    return rim;
}

int32_t level_widths(const Csr *matrix, Arena *scratch, int32_t *widths)
{
    int32_t n = matrix->n;
    Search search = {*matrix, TAKE(scratch, n, uint8_t), TAKE(scratch, n, int32_t), widths, 0};
    if (!search.mark || !search.queue)
        return -1;
    double longest = DENSE_ROW * sqrt(n);
    for (int32_t i = 0; i < n; i++)
        search.mark[i] = matrix->start[i + 1] - matrix->start[i] > longest ? PLACED : UNSEEN;
    for (int32_t i = 0; i < n; i++) {
        if (search.mark[i] == UNSEEN)
            spread(&search, spread(&search, i, SCOUTED), PLACED);
        if (search.mark[i] != PLACED)
            spread(&search, i, PLACED);
    }
    return search.levels;
}
