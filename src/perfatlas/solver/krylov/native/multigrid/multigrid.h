/* Algebraic multigrid as a preconditioner: a hierarchy of ever smaller matrices, and a cycle over it.
 *
 * The cycle makes a forward Gauss-Seidel sweep on the way down and a backward one on the way up, and restricts with the
 * prolongation's transpose. So it is symmetric and definite if the matrix is, but for rounding to single precision. */
#pragma once

#include "base/vectors.h"
#include "base/watch.h"
#include "matrix/csr.h"

/* multigrid.py has the same limit, and the order of its COARSENINGS. */
enum { MAX_MODES = 12, MAX_LEVELS = 30 };
typedef enum { CLASSICAL, AGGREGATION, COARSENINGS } Coarsening;

typedef struct {
    Coarsening coarsening;
    /* For AGGREGATION: `mode_count` values for each row, of vectors that the matrix nearly annihilates. Without any,
     * these are a constant in each unknown of a mesh node. */
    const double *modes;
    int mode_count, threads;
    int64_t max_work;
} Recipe;

/* It keeps nothing of the matrix that it was made from, and no cycle changes it. */
typedef struct {
    struct Level *levels;
    int count;
    double *inverse; /* of the last level's matrix, dense; NULL if that level is only smoothed */
    int64_t work;    /* about the multiply-adds of the set-up */
    Arena arena;
} Hierarchy;

/* RUNNING on success; SETUP_FAILED for a zero on the diagonal. `hierarchy` begins as zeros, and its arena is the
 * caller's to free in any case. */
Status hierarchy_build(Hierarchy *hierarchy, const Csr *matrix, Recipe recipe, Watch *watch);

/* A hierarchy with the vectors that one cycle at a time works in. */
typedef struct Cycle Cycle;

/* NULL if there is no memory. */
Cycle *cycle_create(const Hierarchy *hierarchy, Arena *arena);

/* z = M^-1 v. Both are vectors of a Space, and differ. */
void cycle_apply(const Cycle *cycle, const double *v, double *z);
