/* The paper's four sparse matrix-vector products. */
#pragma once

#include "base/arena.h"
#include "matrix/csr.h"

/* The order is that of SPMV_KERNELS in names.py, followed by "auto". */
typedef enum { ROWS, BALANCED, BRANCHLESS_SCAN, SEGMENTED_SCAN, AUTO, SPMV_KINDS } SpmvKind;

typedef struct Spmv Spmv;

/* `kind` is not AUTO. NULL if there is no memory. */
Spmv *spmv_create(Arena *arena, const Csr *matrix, SpmvKind kind, Team team);

/* y = A x */
void spmv_apply(Spmv *spmv, const double *x, double *y);
