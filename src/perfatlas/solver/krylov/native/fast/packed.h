/* A system on the fast kernels. It starts on the caller's arrays, and repacks the matrix and the factors once the
 * residuals show that the work to come will repay it. */
#pragma once

#include "fast/slices.h"
#include "system.h"

/* Repacking costs about as much as it saves in REPAYING_PRODUCTS. */
enum { REPAYING_PRODUCTS = 24 };

typedef struct {
    System *system;
    Slices product, lower, upper;
    Cycle *cycle;
    bool repacked;
    int64_t products; /* so far, in all runs */
    /* Where U is A's own upper triangle, the backward sweep has just computed most of the product (Eisenstat):
     * with y = (E + U) z, A z = y + (D - E) z + L z. `product` then holds L alone, and `gap` is D - E or NULL. */
    bool reuses_sweep;
    double *gap;
} Packed;

/* Computes the preconditioner. RUNNING on success. */
Status packed_set_up(Packed *packed, System *system, Watch *watch);

/* Repacks, if that is due with `expected` products to come, and returns whether it did. From then on, a vector that
 * receives the result of a sweep must hold finite values beforehand. */
bool packed_repack(Packed *packed, int64_t expected);

/* z = M^-1 v, for any kind but NONE. */
void packed_precondition(Packed *packed, const double *v, double *z);

/* w = A z. With triangular factors, z is the backward sweep of y. */
void packed_multiply(Packed *packed, const double *y, const double *z, double *w);

/* The same. Returns z.w. */
double packed_multiply_and_dot(Packed *packed, const double *y, const double *z, double *w);

/* w = A M^-1 v. Returns M^-1 v, which is z or, without a preconditioner, v. `scratch` is overwritten. */
const double *packed_apply(Packed *packed, const double *v, double *scratch, double *z, double *w);

static inline bool has_triangles(const System *system) { return system->factors.lower.start != NULL; }
