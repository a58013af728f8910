/* The strongly connected components of a matrix's directed graph (Tarjan, 1972), without recursion. Each is numbered
 * after all that it depends on, so in their order the matrix is block lower triangular. */
#include "ordering/ordering.h"

typedef struct {
    int32_t row, next;    /* the row whose pivot is in this column, and its first entry not yet followed */
    int32_t seen, lowest; /* when the search came here, and the earliest open column that it has reached from here */
    int32_t caller;
} Visit;

int32_t find_blocks(const Csr *matrix, const int32_t *partner, int32_t *block)
{
    Arena scratch = {0};
    int32_t n = matrix->n, *open = TAKE(&scratch, n, int32_t), opened = 0, clock = 0, count = 0;
    Visit *visits = TAKE(&scratch, n, Visit);
    if (!open || !visits) {
        arena_free(&scratch);
        return NONE;
    }
    for (int32_t i = 0; i < n; i++) {
        visits[partner[i]] = (Visit){i, matrix->start[i], NONE, NONE, NONE};
        block[i] = NONE;
    }
    for (int32_t root = 0; root < n; root++) {
        for (int32_t j = block[root] == NONE ? root : NONE; j != NONE;) {
            Visit *visit = &visits[j];
            if (visit->seen == NONE) {
                visit->seen = visit->lowest = clock++;
                open[opened++] = j;
            }
            int32_t unseen = NONE;
            for (; visit->next < matrix->start[visit->row + 1]; visit->next++) {
                int32_t other = matrix->column[visit->next];
                if (visits[other].seen == NONE) { /* on return, this entry is looked at again */
                    unseen = other;
                    break;
                }
                if (block[other] == NONE && visits[other].lowest < visit->lowest)
                    visit->lowest = visits[other].lowest;
            }
            if (unseen != NONE) {
                visits[unseen].caller = j;
                j = unseen;
                continue;
            }
            if (visit->lowest == visit->seen) {
                while (block[j] == NONE)
                    block[open[--opened]] = count;
                count++;
            }
            j = visit->caller;
        }
    }
    arena_free(&scratch);
    return count;
}
