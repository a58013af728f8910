/* The ways to choose a coarser level. Each makes the prolongation, which takes that level's vectors to this one's. */
#pragma once

#include "multigrid/setup/blocks.h"
#include "multigrid/multigrid.h"

/* One level while the hierarchy is built. The arrays have a place for each unknown. */
typedef struct {
    Blocks matrix;
    double *diagonal; /* never zero: where the matrix's is rounding noise, this holds `size` */
    double *size;     /* what the diagonal would be if nothing had cancelled in the products that made the level */
    double *modes;    /* `mode_count` for each unknown: vectors that the matrix nearly annihilates. Or NULL */
    int mode_count;
    Arena arena;
} Grid;

/* The entries of a scalar matrix along which smooth errors vary little. They are large and oppose the diagonal. */
typedef struct {
    Blocks matrix;
    double *lumped; /* the diagonal plus the row's weak entries */
    double *pull;   /* the row's largest opposing entry; 0 where the smoother alone solves the row */
    Arena arena;
} Strong;

/* An entry is strong from `share` of its row's pull or, if `mutual`, of the mean pull of its row and its column. */
bool find_strong(Job *job, const Grid *grid, double share, bool mutual, Strong *strong);

static inline void strong_free(Strong *strong)
{
    blocks_free(&strong->matrix);
    arena_free(&strong->arena);
}

enum { FINE = -1 };

/* Ruge and Stueben's first pass. `coarse` gets each row's number on the next level, or FINE. Returns their count. */
int32_t split_rows(Job *job, const Blocks *strong, int32_t *coarse);

/* Classical multigrid, for a scalar matrix. */
bool interpolate(Job *job, const Grid *grid, Blocks *prolongation);

/* Smoothed aggregation. If `grid` has modes, `next` gets them too. */
bool aggregate(Job *job, const Grid *grid, Grid *next, Blocks *prolongation);

/* The prolongation of `aggregate` for a grid with modes. `group` is each node's aggregate, or negative for none. */
bool fit_modes(Job *job, const Grid *grid, const int32_t *group, int32_t groups, Grid *next, Blocks *prolongation);
