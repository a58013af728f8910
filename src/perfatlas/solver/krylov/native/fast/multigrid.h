/* A V-cycle over a hierarchy that the caller has built, with one forward Gauss-Seidel sweep on the way down and one
 * backward sweep on the way up. It is symmetric if A is and each restriction is its prolongation's transpose. */
#pragma once

#include "system.h"

typedef struct Multigrid Multigrid;

/* RUNNING on success. */
Status multigrid_create(Multigrid **multigrid, System *system);

void multigrid_repack(Multigrid *multigrid, Arena *arena);

/* z = M^-1 v. After repacking, the old entries of z must be finite. */
void multigrid_cycle(Multigrid *multigrid, const double *v, double *z);
