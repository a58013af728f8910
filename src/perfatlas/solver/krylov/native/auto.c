/* spmv="auto": the same iteration as the paper's, arranged for speed. It starts on the caller's arrays, and
 * repacks the matrix and the factors once the residuals show that the run will be long enough to repay it. */
#include <math.h>
#include <string.h>

#include "auto_basis.h"
#include "auto_rows.h"
#include "auto_slices.h"

/* Repacking costs about as much as it saves in REPAYING_STEPS. The forecast needs a few steps to go by. */
enum { REPAYING_STEPS = 24, FORECAST_STEPS = 3 };
enum { PAGE_ENTRIES = 4096 / sizeof(double), SHARED_PAGE_ENTRIES = 1 << 20 };
/* Eisenstat's trick subtracts the pivots from the diagonal, which loses digits where they are far larger. */
#define MOST_PIVOT_GROWTH 100.0
#define LOWER_AIM 0.5
#define LOWEST_AIM 0.1

typedef struct {
    Basis basis;
    Slices product, lower, upper;
    bool repacked;
    /* Where U is A's own upper triangle, the backward sweep has just computed most of the product (Eisenstat):
     * with y = (E + U) z, A z = y + (D - E) z + L z. `product` then holds L alone, and `gap` is D - E or NULL. */
    bool reuses_sweep;
    double *gap;
    const double *last_applied;    /* the vector whose M^-1 is in work[1], or NULL */
    double recent[FORECAST_STEPS]; /* the last estimates, by iteration modulo their number */
} Auto;

static bool has_triangles(const Gmres *gmres) { return gmres->factors.lower.start != NULL; }

static void sweep_both(const Gmres *gmres, const double *v, double *y, double *z)
{
    const Auto *state = gmres->state;
    slices_sweep(&state->lower, NULL, v, y);
    slices_sweep(&state->upper, gmres->factors.inverse, y, z);
}

static void solve_factors(Gmres *gmres, const double *v, double *z)
{
    if (has_triangles(gmres))
        sweep_both(gmres, v, z, z);
    else
        paper_precondition(gmres, v, z);
}

/* The driver asks for M^-1 of the cycle's correction, in work[1]. After a single step, as with exact factors,
 * that is a multiple of what `apply` left there. */
static void precondition(Gmres *gmres, const double *v, double *z)
{
    Auto *state = gmres->state;
    if (gmres->step == 1 && state->last_applied == gmres->basis && z == gmres->work[1]) {
        double weight = gmres->weights[0];
#pragma omp simd
        for (int32_t i = 0; i < gmres->space.n; i++)
            z[i] *= weight;
    } else {
        solve_factors(gmres, v, z);
    }
    state->last_applied = NULL;
}

static void apply(Gmres *gmres, const double *v, double *w)
{
    Auto *state = gmres->state;
    double *y = NULL, *z = gmres->work[1];
    state->last_applied = v;
    bool preconditioned = gmres->options.preconditioner != NONE;
    if (state->reuses_sweep)
        sweep_both(gmres, v, y = gmres->work[0], z);
    else if (preconditioned)
        solve_factors(gmres, v, z);
    slices_multiply(&state->product, gmres->product_team, y, state->gap, preconditioned ? z : v, w);
}

/* Whether the factors have the form that Eisenstat's trick needs. ILU(0) has it on graphs without triangles. */
static bool upper_is_unchanged(const Gmres *gmres)
{
    const Factors *factors = &gmres->factors;
    const Csr *matrix = &gmres->matrix;
    for (int32_t i = 0; i < matrix->n; i++) {
        if (!(fabs(matrix->value[factors->diagonal[i]] * factors->inverse[i]) * MOST_PIVOT_GROWTH >= 1))
            return false;
        if (factors->kind != ILU0)
            continue;
        Range row = upper_row(factors, i);
        for (int64_t k = row.begin, from = matrix->start[i + 1] - 1; k < row.end; k++, from--)
            if (factors->upper.value[k] != matrix->value[from] * factors->inverse[i])
                return false;
    }
    return true;
}

static void try_reusing_sweep(Gmres *gmres)
{
    Auto *state = gmres->state;
    const Factors *factors = &gmres->factors;
    if (factors->kind != SSOR) {
        if (!upper_is_unchanged(gmres) || !(state->gap = vector_take(&gmres->space, &gmres->arena)))
            return;
        for (int32_t i = 0; i < gmres->matrix.n; i++)
            state->gap[i] = gmres->matrix.value[factors->diagonal[i]] - 1 / factors->inverse[i];
    }
    state->product.rows.end = factors->diagonal;
    state->reuses_sweep = true;
}

static Slices plain(Use use, int32_t n, const int32_t *start, const int32_t *column, const double *value)
{
    return (Slices){.layout = PLAIN, .rows = {use, n, start, start + 1, column, value}};
}

static Status set_up(Gmres *gmres, Watch *watch)
{
    const Csr *matrix = &gmres->matrix;
    const Factors *factors = &gmres->factors;
    Status status = factors_compute(&gmres->factors, &gmres->arena, matrix, watch);
    if (status != RUNNING)
        return status;
    /* Vectors shared among more threads than the product has would cross between caches at every step. */
    if (gmres->space.team.parts > gmres->product_team.parts)
        gmres->space.team = gmres->product_team;
    Auto *state = gmres->state = TAKE_ZEROED(&gmres->arena, 1, Auto);
    if (!state || !basis_create(&state->basis, gmres, apply))
        return NO_MEMORY;
    state->product = plain(PRODUCT, matrix->n, matrix->start, matrix->column, matrix->value);
    if (has_triangles(gmres)) {
        state->lower = plain(FORWARD, matrix->n, factors->lower.start, factors->lower.column, factors->lower.value);
        state->upper = plain(BACKWARD, matrix->n, factors->upper.start, factors->upper.column, factors->upper.value);
    }
    if (factors->kind == SSOR)
        try_reusing_sweep(gmres);
    return RUNNING;
}

static void repack_slices(Slices *slices, Arena *arena)
{
    int64_t entries = 0;
    for (int32_t place = 0; place < slices->rows.n; place++)
        entries += slices->rows.end[place] - slices->rows.begin[place];
    Arena scratch = {0};
    if (!slices_tile(slices, arena, &scratch, entries))
        slices_sort(slices, arena, &scratch, entries);
    arena_free(&scratch);
}

typedef struct {
    double *begin;
    int64_t count;
} Untouched;

KERNEL(touch_pages, Untouched)
{
    Range mine = share(a->count, part);
    for (int64_t i = mine.begin; i < mine.end; i += PAGE_ENTRIES)
        a->begin[i] = 0;
}

/* The first write to a page makes the system clear it. Where threads would meet in the same huge pages of each
 * new vector, and so take turns, they clear separate stretches of the basis now. */
static void touch_basis(Gmres *gmres)
{
    const Space *space = &gmres->space;
    if (space->team.threads == 1 || space->n / space->team.parts > SHARED_PAGE_ENTRIES)
        return;
    int64_t unused = gmres->options.restart + 1 - gmres->prepared;
    if (unused > REPAYING_STEPS + BATCH)
        unused = REPAYING_STEPS + BATCH;
    double *begin = gmres->basis + gmres->prepared * space->stride - MARGIN;
    team_run(space->team, &touch_pages, &(Untouched){begin, unused * space->stride});
}

static void repack(Gmres *gmres)
{
    Auto *state = gmres->state;
    state->repacked = true;
    state->last_applied = NULL;
    touch_basis(gmres);
    if (gmres->factors.kind == DILU || gmres->factors.kind == ILU0)
        try_reusing_sweep(gmres);
    repack_slices(&state->product, &gmres->arena);
    if (!has_triangles(gmres))
        return;
    repack_slices(&state->lower, &gmres->arena);
    repack_slices(&state->upper, &gmres->arena);
    for (int i = 0; i < 2; i++) /* a sweep multiplies some stale entries by zero */
        memset(gmres->work[i], 0, (size_t)gmres->space.n * sizeof(double));
}

/* The steps still to come, if the residual goes on falling as it lately has. */
static int64_t forecast(Auto *state, const Gmres *gmres)
{
    double *slot = &state->recent[gmres->iterations % FORECAST_STEPS], earlier = *slot;
    *slot = gmres->estimate;
    if (gmres->iterations < FORECAST_STEPS)
        return 1;
    double steps = FORECAST_STEPS * log(gmres->target / gmres->estimate) / log(gmres->estimate / earlier);
    double allowed = fmin((double)(gmres->pause_at - gmres->iterations),
                          (double)(gmres->options.max_cycles - gmres->cycles) * gmres->options.restart - gmres->step);
    return (int64_t)(gmres->estimate < earlier ? fmax(fmin(steps, allowed), 1) : allowed);
}

/* Where the estimate passed and the true residual did not, stopping at the same estimate would fail again. */
static void aim_lower(Gmres *gmres)
{
    if (gmres->step == 0 && gmres->cycles > 0 && gmres->promised <= gmres->target)
        gmres->target = fmax(gmres->target * LOWER_AIM, gmres->options.rtol * gmres->b_norm * LOWEST_AIM);
}

static void extend(Gmres *gmres, double *column)
{
    Auto *state = gmres->state;
    aim_lower(gmres);
    int64_t expected = forecast(state, gmres);
    if (!state->repacked && (expected >= REPAYING_STEPS || gmres->iterations >= 2 * REPAYING_STEPS))
        repack(gmres);
    /* Convergence tends to speed up, and a step made in vain costs more than a pass shared saves. */
    basis_extend(&state->basis, gmres, expected / 2, column);
}

const Method AUTO_METHOD = {set_up, extend, precondition, paired_residual};
