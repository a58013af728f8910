/* A matrix and its preconditioner: what is set up once and serves many right-hand sides. */
#pragma once

#include "factors/factors.h"
#include "multigrid/multigrid.h"

/* A product or a preconditioner that the caller supplies. */
typedef struct {
    void (*call)(void *context, const double *v, double *out);
    void *context;
} Function;

typedef struct {
    Csr matrix; /* without `start`, `product` stands for it */
    Function product;
    Function external;          /* for EXTERNAL */
    const Hierarchy *hierarchy; /* for MULTIGRID */
    int threads;

    Arena arena;
    Space space;
    Team product_team;
    Factors factors;
} System;

static inline bool has_entries(const System *system) { return system->matrix.start != NULL; }

/* z = M^-1 v with the paper's kernels, for JACOBI to EXTERNAL. */
static inline void system_precondition(const System *system, const double *v, double *z)
{
    if (system->factors.kind == EXTERNAL)
        system->external.call(system->external.context, v, z);
    else
        factors_solve(&system->factors, v, z);
}
