#include "gmres.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A run has stagnated after this many cycles that bring the true residual no lower than it has been. */
enum { IDLE_CYCLE_LIMIT = 20, FIRST_HISTORY_CAPACITY = 256 };
#define LEAST_PROGRESS 1e-12
/* A cycle that recovers this much from a rounding accident is not idle. */
#define RECOVERY 0.5

static size_t vector_bytes(const Gmres *gmres) { return (size_t)gmres->space.n * sizeof(double); }

static bool take_vectors(Gmres *gmres)
{
    Arena *arena = &gmres->arena;
    int m = gmres->options.restart;
    double **single[] = {&gmres->b, &gmres->x, &gmres->work[0], &gmres->work[1]};
    int singles = sizeof single / sizeof *single;
    double *block = vectors_take(&gmres->space, arena, singles + m + 1);
    gmres->triangle = TAKE(arena, packed(m) + 1, double);
    gmres->cosine = TAKE(arena, 4 * (m + 1), double);
    if (!block || !gmres->triangle || !gmres->cosine)
        return false;
    for (int i = 0; i < singles; i++, block += gmres->space.stride)
        vector_prepare(&gmres->space, *single[i] = block);
    gmres->basis = block;
    gmres->sine = gmres->cosine + m + 1;
    gmres->rotated = gmres->sine + m + 1;
    gmres->weights = gmres->rotated + m + 1;
    return true;
}

static void record(Gmres *gmres)
{
    if (!gmres->options.keep_history)
        return;
    if (gmres->iterations >= gmres->history_capacity) {
        int64_t capacity = gmres->iterations ? 2 * gmres->iterations : FIRST_HISTORY_CAPACITY;
        double *grown = realloc(gmres->history, (size_t)capacity * sizeof(double));
        if (!grown) {
            gmres->status = NO_MEMORY;
            return;
        }
        gmres->history = grown;
        gmres->history_capacity = capacity;
    }
    gmres->history[gmres->iterations] = relative(gmres, gmres->estimate);
}

static bool passes(const Gmres *gmres, double residual) { return relative(gmres, residual) <= gmres->options.rtol; }

/* Puts b - A x into r and returns its norm. The caller's array keeps the best x seen. */
static double assess(Gmres *gmres, const double *x, double *r)
{
    gmres->method->residual(&gmres->matrix, gmres->product_team, x, gmres->b, r);
    double residual = vector_norm(&gmres->space, r);
    /* An empty column can hide an infinite entry of x from the residual. */
    if (residual < gmres->best_residual && all_finite(x, gmres->space.n)) {
        gmres->best_residual = residual;
        memcpy(gmres->best, x, vector_bytes(gmres));
    }
    return residual;
}

/* Basis vector 0 holds the residual of x, whose norm is given. */
static void begin_cycle(Gmres *gmres, double residual)
{
    gmres->step = 0;
    gmres->estimate = gmres->cycle_residual = gmres->rotated[0] = residual;
    if (passes(gmres, gmres->best_residual))
        gmres->status = CONVERGED;
    else if (!isfinite(residual) || residual == 0)
        gmres->status = BREAKDOWN;
    else if (gmres->idle_cycles >= IDLE_CYCLE_LIMIT)
        gmres->status = STAGNATED;
    else if (gmres->cycles >= gmres->options.max_cycles)
        gmres->status = RESTART_LIMIT;
    else
        vector_normalise(&gmres->space, gmres->basis, residual);
}

static double first_residual(Gmres *gmres, bool from_zero)
{
    double *r = basis_vector(gmres, 0);
    if (from_zero) {
        memcpy(r, gmres->b, vector_bytes(gmres));
        return gmres->best_residual = gmres->b_norm;
    }
    gmres->best_residual = INFINITY;
    return assess(gmres, gmres->x, r);
}

void gmres_start(Gmres *gmres, const double *b, double *x, bool from_zero, Watch *watch)
{
    Options *options = &gmres->options;
    int32_t n = gmres->matrix.n;
    if (options->restart > n)
        options->restart = n;
    gmres->method = options->spmv == AUTO ? &AUTO_METHOD : &PAPER_METHOD;
    gmres->space = space_of(n, options->threads);
    gmres->product_team = team_for(options->threads, gmres->matrix.start[n], ENTRIES_PER_THREAD);
    gmres->factors =
        (Factors){.kind = options->preconditioner, .space = &gmres->space, .max_work = options->max_setup_work};
    gmres->best = x;
    if (!take_vectors(gmres)) {
        gmres->status = NO_MEMORY;
        return;
    }
    memcpy(gmres->b, b, vector_bytes(gmres));
    if (from_zero)
        memset(x, 0, vector_bytes(gmres));
    memcpy(gmres->x, x, vector_bytes(gmres));
    gmres->b_norm = vector_norm(&gmres->space, gmres->b);
    gmres->target = options->rtol * gmres->b_norm;
    if (gmres->b_norm == 0) {
        memset(x, 0, vector_bytes(gmres));
        gmres->status = CONVERGED;
    } else {
        begin_cycle(gmres, first_residual(gmres, from_zero));
    }
    record(gmres);
    if (gmres->status == RUNNING)
        gmres->status = gmres->method->set_up(gmres, watch);
}

void back_substitute(const double *triangle, int count, double *y)
{
    for (int j = count - 1; j >= 0; j--) {
        const double *column = triangle + packed(j);
        double solved = y[j] /= column[j];
        for (int i = 0; i < j; i++)
            y[i] -= solved * column[i];
    }
}

/* out = x + the best correction that this cycle's steps give. There is at least one step. */
static void form_iterate(Gmres *gmres, double *out)
{
    const Space *space = &gmres->space;
    memcpy(gmres->weights, gmres->rotated, (size_t)gmres->step * sizeof(double));
    back_substitute(gmres->triangle, gmres->step, gmres->weights);
    vector_combine(space, NULL, gmres->basis, gmres->weights, gmres->step, gmres->work[0]);
    double *correction = gmres->work[0];
    if (gmres->options.preconditioner != NONE)
        gmres->method->precondition(gmres, gmres->work[0], correction = gmres->work[1]);
    vector_combine(space, gmres->x, correction, &(double){1}, 1, out);
}

static void end_cycle(Gmres *gmres)
{
    double best_before = gmres->best_residual;
    gmres->promised = gmres->estimate;
    form_iterate(gmres, gmres->x);
    double residual = assess(gmres, gmres->x, gmres->basis);
    if (residual < best_before * (1 - LEAST_PROGRESS))
        gmres->idle_cycles = 0;
    else if (residual > gmres->cycle_residual * RECOVERY)
        gmres->idle_cycles++;
    gmres->cycles++;
    begin_cycle(gmres, residual);
}

/* Rotates the new column into the triangle. False if it is not finite, or makes the triangle singular. */
static bool absorb(Gmres *gmres, double *column)
{
    int j = gmres->step;
    double carried = column[0];
    for (int i = 0; i < j; i++) {
        double below = column[i + 1];
        column[i] = gmres->cosine[i] * carried + gmres->sine[i] * below;
        carried = gmres->cosine[i] * below - gmres->sine[i] * carried;
    }
    double squares = carried * carried + column[j + 1] * column[j + 1];
    double length = squares_in_range(squares) ? sqrt(squares) : hypot(carried, column[j + 1]);
    if (!isfinite(length) || length == 0)
        return false;
    gmres->cosine[j] = carried / length;
    gmres->sine[j] = column[j + 1] / length;
    column[j] = length;
    gmres->rotated[j + 1] = -gmres->sine[j] * gmres->rotated[j];
    gmres->rotated[j] *= gmres->cosine[j];
    gmres->estimate = fabs(gmres->rotated[j + 1]);
    return true;
}

static void take_step(Gmres *gmres)
{
    double *column = gmres->triangle + packed(gmres->step); /* its last entry overlaps the next, unused column */
    gmres->method->extend(gmres, column);
    if (!absorb(gmres, column)) {
        if (gmres->step > 0)
            end_cycle(gmres);
        if (gmres->status != CONVERGED)
            gmres->status = BREAKDOWN;
        return;
    }
    gmres->step++;
    gmres->iterations++;
    if (gmres->estimate <= gmres->target || gmres->step == gmres->options.restart)
        end_cycle(gmres);
    record(gmres);
}

Status gmres_advance(Gmres *gmres, int64_t steps, Watch *watch)
{
    gmres->pause_at = steps < INT64_MAX - gmres->iterations ? gmres->iterations + steps : INT64_MAX;
    while (gmres->status == RUNNING && gmres->iterations < gmres->pause_at) {
        Status pause = watch_check(watch);
        if (pause != RUNNING)
            return pause;
        take_step(gmres);
    }
    return RUNNING;
}

void gmres_settle(Gmres *gmres)
{
    if (gmres->status != RUNNING || gmres->step == 0)
        return;
    form_iterate(gmres, gmres->work[1]);
    assess(gmres, gmres->work[1], gmres->work[0]);
    if (passes(gmres, gmres->best_residual))
        gmres->status = CONVERGED;
}

void gmres_free(Gmres *gmres)
{
    arena_free(&gmres->arena);
    free(gmres->history);
}
