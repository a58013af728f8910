/* In the terms of level.h, the first sweep gives y = (I + L)^-1 D^-1 b, whose residual is -D (U + O) y. The second
 * gives (I + U)^-1 (D^-1 b - (L + O) y). So a level reads each triangle twice: the work of two products with A. */
#include "matrix/pairs.h"
#include "multigrid/level.h"

enum { LONG_ROW = 8 };
/* A level is visited twice, as in a W-cycle, if its visits so far read at most this share of what the first level does. */
#define CHEAP_SHARE 0.1

/* A level and its vectors. `x` holds the residual on the way down, and the result on the way up. */
typedef struct {
    const Level *level;
    const double *b;
    double *y, *x;
    double *coarse_b, *coarse_x;
    double *second_b, *second_x; /* if the level is visited twice */
} Visit;

struct Cycle {
    const Hierarchy *hierarchy;
    Visit visits[MAX_LEVELS];
};

INLINE Pair narrow_pair(Narrow rows, int64_t k, const double *x)
{
    return (Pair){rows.value[k], rows.value[k + 1]} * gather_pair(x, rows.column + k);
}

/* Two halves of the product of a row with x. */
INLINE Pair row_times(Narrow rows, int64_t row, const double *x)
{
    int64_t k = rows.start[row], end = rows.start[row + 1];
    Pair sum = {0, 0};
    if (end - k >= LONG_ROW) {
        Vec sums = splat(0);
        for (; k + LANES <= end; k += LANES)
            sums += load_floats(rows.value + k) * gather_pairs(x, rows.column + k);
        sum = (Pair){sums[0], sums[1]} + (Pair){sums[2], sums[3]};
    }
    for (; k < end; k += 2)
        sum += narrow_pair(rows, k, x);
    return sum;
}

INLINE double both(Pair pair) { return pair[0] + pair[1]; }

KERNEL(sweep_forward, Visit)
{
    const Level level = *a->level;
    const Strip strip = level.strips[part.index];
    const double *b = a->b;
    double *y = a->y, previous = 0;
    for (int64_t i = strip.rows.begin, row = 0; i < strip.rows.end; i++, row++) {
        double rest = b[i] * level.inverse[i] - both(row_times(strip.lower, row, y));
        y[i] = previous = rest - level.before[i] * previous;
    }
}

KERNEL(find_residual, Visit)
{
    const Level level = *a->level;
    const Strip strip = level.strips[part.index];
    const double *y = a->y;
    double *x = a->x;
    for (int64_t i = strip.rows.begin, row = 0; i < strip.rows.end; i++, row++) {
        Pair sum = row_times(strip.upper, row, y);
        if (strip.outer.start)
            sum += row_times(strip.outer, row, y);
        x[i] = -(both(sum) + level.after[i] * y[i + 1]) / level.inverse[i];
    }
}

KERNEL(restrict_residual, Visit)
{
    const Strip strip = a->level->strips[part.index];
    const double *x = a->x;
    double *coarse_b = a->coarse_b;
    for (int64_t i = strip.coarse_rows.begin, row = 0; i < strip.coarse_rows.end; i++, row++)
        coarse_b[i] = both(row_times(strip.restriction, row, x));
}

KERNEL(prolong, Visit)
{
    const Strip strip = a->level->strips[part.index];
    const double *coarse_x = a->coarse_x;
    double *y = a->y;
    for (int64_t i = strip.rows.begin, row = 0; i < strip.rows.end; i++, row++)
        y[i] += both(row_times(strip.prolongation, row, coarse_x));
}

KERNEL(sweep_backward, Visit)
{
    const Level level = *a->level;
    const Strip strip = level.strips[part.index];
    const double *b = a->b, *y = a->y;
    double *x = a->x, previous = 0;
    for (int64_t i = strip.rows.end - 1, row = i - strip.rows.begin; row >= 0; i--, row--) {
        Pair sum = row_times(strip.lower, row, y);
        if (strip.outer.start)
            sum += row_times(strip.outer, row, y);
        double rest = b[i] * level.inverse[i] - level.before[i] * y[i - 1];
        rest -= both(sum + row_times(strip.upper, row, x));
        x[i] = previous = rest - level.after[i] * previous;
    }
}

/* After a visit, the residual of x is D (L + O) (y - x). `y` holds y - x. */
KERNEL(find_second_b, Visit)
{
    const Level level = *a->level;
    const Strip strip = level.strips[part.index];
    const double *y = a->y;
    double *b = a->second_b;
    for (int64_t i = strip.rows.begin, row = 0; i < strip.rows.end; i++, row++) {
        Pair sum = row_times(strip.lower, row, y);
        if (strip.outer.start)
            sum += row_times(strip.outer, row, y);
        b[i] = (both(sum) + level.before[i] * y[i - 1]) / level.inverse[i];
    }
}

static void multiply_dense(const double *matrix, int64_t n, const double *b, double *x)
{
    for (int64_t i = 0; i < n; i++) {
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t j = 0; j < n; j++)
            sum += matrix[i * n + j] * b[j];
        x[i] = sum;
    }
}

static void solve_level(const Cycle *cycle, int depth, const double *b, double *x);

static void descend(const Cycle *cycle, int depth, const double *b, double *x)
{
    const Hierarchy *hierarchy = cycle->hierarchy;
    Visit visit = cycle->visits[depth];
    visit.b = b;
    visit.x = x;
    bool last = depth == hierarchy->count - 1;
    if (last && hierarchy->inverse) {
        multiply_dense(hierarchy->inverse, visit.level->n, b, x);
        return;
    }
    Team team = visit.level->team;
    team_run(team, &sweep_forward, &visit);
    if (!last) {
        team_run(team, &find_residual, &visit);
        team_run(team, &restrict_residual, &visit);
        solve_level(cycle, depth + 1, visit.coarse_b, visit.coarse_x);
        team_run(team, &prolong, &visit);
    }
    team_run(team, &sweep_backward, &visit);
}

/* Visits a level once or twice. */
static void solve_level(const Cycle *cycle, int depth, const double *b, double *x)
{
    const Visit *visit = &cycle->visits[depth];
    descend(cycle, depth, b, x);
    if (!visit->second_b)
        return;
    Space space = space_of(visit->level->n, visit->level->team.parts);
    vector_combine(&space, visit->y, x, &(double){-1}, 1, visit->y);
    team_run(visit->level->team, &find_second_b, visit);
    descend(cycle, depth, visit->second_b, visit->second_x);
    vector_combine(&space, x, visit->second_x, &(double){1}, 1, x);
}

void cycle_apply(const Cycle *cycle, const double *v, double *z) { descend(cycle, 0, v, z); }

Cycle *cycle_create(const Hierarchy *hierarchy, Arena *arena)
{
    Cycle *cycle = TAKE_ZEROED(arena, 1, Cycle);
    if (!cycle)
        return NULL;
    cycle->hierarchy = hierarchy;
    double visits = 1, affordable = CHEAP_SHARE * (double)hierarchy->levels[0].entries;
    for (int depth = 0; depth < hierarchy->count; depth++) {
        Visit *visit = &cycle->visits[depth];
        visit->level = &hierarchy->levels[depth];
        Space space = space_of(visit->level->n, 1);
        if (!(visit->y = vector_take(&space, arena)))
            return NULL;
        if (depth > 0 &&
            (!(visit[-1].coarse_b = vector_take(&space, arena)) || !(visit[-1].coarse_x = vector_take(&space, arena))))
            return NULL;
        if (depth == hierarchy->count - 1 || visits * (double)visit->level->entries > affordable)
            continue;
        visits *= 2;
        if (!(visit->second_b = vector_take(&space, arena)) || !(visit->second_x = vector_take(&space, arena)))
            return NULL;
    }
    return cycle;
}
