/* One level of a hierarchy, as the cycle reads it. Its matrices are rounded to floats, since a cycle waits mostly for
 * memory. Its vectors are doubles, so that a cycle is one fixed linear map, as GMRES and CG need. */
#pragma once

#include "multigrid/coarsening.h"

/* Rows of even length, counted from a part's first. A padding entry is a zero in the margin before the vector. */
typedef struct {
    int32_t *start, *column;
    float *value;
} Narrow;

enum { PADDING_COLUMN = -1 };

/* One thread's rows of A = D (I + L + U + O). L and U lie within the part, and O holds the rest, which a sweep takes
 * from before it began. The entries next to the diagonal stand apart, so a sweep hands them on in a register. */
typedef struct {
    Range rows, coarse_rows;
    Narrow lower, upper, outer; /* `outer` has no `start` if there is one part */
    Narrow prolongation;        /* into `rows` */
    Narrow restriction;         /* into `coarse_rows` */
} Strip;

typedef struct Level {
    int32_t n;
    int64_t entries; /* of the matrix */
    Team team;
    Strip *strips;
    double *inverse;      /* of D */
    float *before, *after; /* of L and of U, next to the diagonal */
} Level;

bool level_pack_matrix(Job *job, Arena *arena, const Grid *grid, Level *level);
bool level_pack_transfers(Job *job, Arena *arena, const Blocks *prolongation, const Blocks *restriction, Level *level);

/* A diagonal entry or a pivot below this share of its `size` is rounding noise: the matrix is singular. */
#define NULL_SHARE 1e-13

/* The dense inverse of a small grid's matrix, or NULL without memory. For a singular one it solves with some
 * unknowns held at zero. */
double *invert_grid(Job *job, Arena *arena, const Grid *grid);
