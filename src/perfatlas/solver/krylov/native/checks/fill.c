/* The column counts of a Cholesky factor, without forming it (Gilbert, Ng and Peyton, 1994).
 *
 * Row i of the factor is a subtree of the elimination tree, with root i and leaves among the matrix's own entries in
 * that row. A column's count is the number of such subtrees that hold it. Marking +1 at each subtree's leaves, and -1
 * where two successive leaves meet and above its root, makes that number the sum of the marks at and below it. */
#include <string.h>

#include "checks/checks.h"

enum { NO_NODE = -1 };

/* Each off-diagonal entry, listed under one of its two steps of elimination. Mirrors repeat, which does no harm. */
typedef struct {
    int32_t *start, *other;
} Edges;

static int32_t *nodes(Arena *scratch, int32_t n)
{
    int32_t *array = TAKE(scratch, n, int32_t);
    return array ? memset(array, NO_NODE, (size_t)n * sizeof *array) : NULL;
}

static bool list_edges(const Csr *matrix, const int32_t *place, bool under_later, Arena *scratch, Edges *edges)
{
    int32_t n = matrix->n, *start = edges->start = TAKE_ZEROED(scratch, (int64_t)n + 2, int32_t);
    int32_t *other = edges->other = TAKE(scratch, matrix->start[n], int32_t);
    if (!start || !other)
        return false;
    for (int filling = 0; filling < 2; filling++) {
        for (int32_t i = 0; i < n; i++) {
            for (int32_t k = matrix->start[i], own = place[i]; k < matrix->start[i + 1]; k++) {
                int32_t far = place[matrix->column[k]], owner = (own > far) == under_later ? own : far;
                if (own == far)
                    continue;
                if (filling)
                    other[start[owner + 1]++] = own ^ far ^ owner;
                else
                    start[owner + 2]++;
            }
        }
        for (int64_t j = 2; !filling && j < (int64_t)n + 2; j++)
            start[j] += start[j - 1];
    }
    return true;
}

/* Liu's algorithm. `shortcut` leads from a node towards the root of its tree so far. */
static void grow_tree(Edges earlier, int32_t n, int32_t *parent, int32_t *shortcut)
{
    for (int32_t i = 0; i < n; i++) {
        for (int32_t k = earlier.start[i]; k < earlier.start[i + 1]; k++) {
            for (int32_t node = earlier.other[k], next; node != NO_NODE && node != i; node = next) {
                next = shortcut[node];
                shortcut[node] = i;
                if (next == NO_NODE)
                    parent[node] = i;
            }
        }
    }
}

/* A postorder, in which the subtree of j starts at first[j]. Parents have higher numbers than their children. */
static void order_tree(const int32_t *parent, int32_t n, int32_t *size, int32_t *first, int32_t *postorder)
{
    for (int32_t j = 0; j < n; j++)
        size[j] = 1;
    for (int32_t j = 0; j < n; j++)
        if (parent[j] != NO_NODE)
            size[parent[j]] += size[j];
    int32_t next_root = 0;
    for (int32_t j = n - 1; j >= 0; j--) { /* once a node is placed, its size gives way to its next child's start */
        int32_t *next = parent[j] == NO_NODE ? &next_root : &size[parent[j]];
        first[j] = *next;
        *next += size[j];
        postorder[*next - 1] = j;
        size[j] = first[j];
    }
}

/* The lowest ancestor that the postorder has not yet passed. */
static int32_t open_ancestor(int32_t *merged_into, int32_t node)
{
    int32_t root = node;
    while (merged_into[root] != NO_NODE)
        root = merged_into[root];
    for (int32_t next; node != root; node = next) {
        next = merged_into[node];
        merged_into[node] = root;
    }
    return root;
}

bool count_fill(const Csr *matrix, const int32_t *place, Arena *scratch, Fill *fill)
{
    int32_t n = matrix->n, *parent = nodes(scratch, n), *spare = nodes(scratch, n), *first = nodes(scratch, n);
    int32_t *postorder = nodes(scratch, n), *merged_into = nodes(scratch, n), *last_leaf = nodes(scratch, n);
    int64_t *count = TAKE_ZEROED(scratch, n, int64_t);
    Edges earlier, later;
    if (!parent || !spare || !first || !postorder || !merged_into || !last_leaf || !count ||
        !list_edges(matrix, place, true, scratch, &earlier) || !list_edges(matrix, place, false, scratch, &later))
        return false;
    grow_tree(earlier, n, parent, spare);
    order_tree(parent, n, spare, first, postorder);
    int32_t *last_seen = memset(spare, NO_NODE, (size_t)n * sizeof *spare); /* per row: a position in the postorder */
    *fill = (Fill){0, 0};
    for (int32_t position = 0; position < n; position++) {
        int32_t j = postorder[position];
        count[j] += first[j] == position; /* a leaf of the tree is its own row's only leaf */
        for (int32_t k = later.start[j]; k < later.start[j + 1]; k++) {
            int32_t i = later.other[k];
            if (last_seen[i] < first[j]) { /* no entry of row i lies below j */
                count[j]++;
                if (last_leaf[i] != NO_NODE)
                    count[open_ancestor(merged_into, last_leaf[i])]--;
                last_leaf[i] = j;
            }
            last_seen[i] = position;
        }
        fill->entries += (double)count[j];
        fill->squared_counts += (double)count[j] * (double)count[j];
        if ((merged_into[j] = parent[j]) != NO_NODE)
            count[parent[j]] += count[j] - 1;
    }
    return true;
}
