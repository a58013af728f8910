/* Restarted, right-preconditioned GMRES that can pause after any step. */
#pragma once

#include "factors.h"
#include "spmv.h"

/* The same limit is in krylov.py. */
enum { MAX_RESTART = 10000 };

typedef struct {
    PreconditionerKind preconditioner;
    SpmvKind spmv;
    int restart, threads;
    int64_t max_cycles, max_setup_work;
    double rtol;
    bool keep_history;
    /* For EXTERNAL: z = M^-1 v. */
    void (*external)(void *context, const double *v, double *z);
    void *context;
} Options;

typedef struct Gmres Gmres;

/* What differs between the paper's implementations and the fast one. */
typedef struct {
    /* RUNNING on success. */
    Status (*set_up)(Gmres *gmres, Watch *watch);
    /* Makes basis vector `step` + 1, and fills `column` (step + 2 entries) with the coordinates of
     * A M^-1 (vector `step`) in an orthonormal basis of the vectors so far. Vector 0 has length 1. */
    void (*extend)(Gmres *gmres, double *column);
    /* z = M^-1 v */
    void (*precondition)(Gmres *gmres, const double *v, double *z);
    /* r = b - A x */
    void (*residual)(const Csr *matrix, Team team, const double *x, const double *b, double *r);
} Method;

extern const Method PAPER_METHOD, AUTO_METHOD;

struct Gmres {
    Csr matrix;
    Options options;
    const Method *method;
    void *state; /* the method's own */
    Arena arena;
    Space space;
    Team product_team;
    Factors factors;

    double *b, *x;   /* x is the iterate at the start of this cycle */
    double *work[2]; /* free between steps */
    double *basis;
    int prepared;    /* basis vectors whose margins are set */

    /* The least-squares problem, kept triangular by Givens rotations. Column j starts at j (j + 1) / 2. */
    double *triangle, *cosine, *sine, *rotated, *weights;
    int step; /* within this cycle */

    double b_norm, target; /* this and the next two lines are absolute residuals */
    double estimate, cycle_residual, best_residual;
    double promised; /* the estimate with which the last cycle ended */
    double *best; /* the caller's array: the iterate with the smallest true residual so far */

    Status status;
    int64_t iterations, cycles, pause_at;
    int idle_cycles;
    double *history; /* the relative estimate before the first step and after each */
    int64_t history_capacity;
};

/* `gmres` is zeroed but for `matrix` and `options`. `x` receives the solution, and holds the start vector
 * unless `from_zero`. */
void gmres_start(Gmres *gmres, const double *b, double *x, bool from_zero, Watch *watch);

/* Takes at most `steps` steps. Returns why it paused: TIME_LIMIT, INTERRUPTED, or else RUNNING. */
Status gmres_advance(Gmres *gmres, int64_t steps, Watch *watch);

/* Brings the caller's x up to date in the middle of a cycle, without disturbing the iteration. */
void gmres_settle(Gmres *gmres);

void gmres_free(Gmres *gmres);

static inline double *basis_vector(Gmres *gmres, int index)
{
    for (; gmres->prepared <= index; gmres->prepared++)
        vector_prepare(&gmres->space, gmres->basis + gmres->prepared * gmres->space.stride);
    return gmres->basis + index * gmres->space.stride;
}

/* Defined for b = 0, and for a norm of b that overflows. */
static inline double relative(const Gmres *gmres, double residual)
{
    return residual == gmres->b_norm ? residual > 0 : residual / gmres->b_norm;
}

/* Where column j of a packed upper triangle starts. */
static inline int64_t packed(int64_t j) { return j * (j + 1) / 2; }

/* Solves R y = y in place, for the leading `count` columns of a packed upper triangle. */
void back_substitute(const double *triangle, int count, double *y);

/* The paper's `precondition`, for any kind but NONE. */
void paper_precondition(Gmres *gmres, const double *v, double *z);
