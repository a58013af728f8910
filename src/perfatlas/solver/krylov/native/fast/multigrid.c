/* With A = L + D + U, the first sweep gives x = (D + L)^-1 b, whose residual is -U x. The second gives
 * (D + U)^-1 (b - L x). So a level reads each triangle twice, which is the work of two products with A. */
#include "fast/multigrid.h"

#include "fast/slices.h"

typedef struct {
    Space space;
    Team team;
    Factors factors;         /* those of SSOR */
    Slices forward, backward; /* its sweeps */
    Slices lower, upper;      /* the products with L and U */
    Slices restriction, prolongation; /* to and from the next level */
    double *minus_inverse, *minus_x, *work;
    double *b, *x; /* below the first level */
} Level;

struct Multigrid {
    Level *levels;
    int last;
    bool solves_last;
    Slices inverse;
};

static double *zeroed_vector(const Space *space, Arena *arena)
{
    double *vector = vector_take(space, arena);
    if (vector)
        vector_clear(space, vector);
    return vector;
}

static Status create_smoother(Level *level, Arena *arena, const Csr *matrix)
{
    Factors *factors = &level->factors;
    Status status = factors_compute(factors, arena, matrix, NULL);
    if (status != RUNNING)
        return status;
    int32_t n = matrix->n, *after_diagonal = TAKE(arena, n, int32_t);
    level->minus_inverse = vector_take(&level->space, arena);
    level->minus_x = vector_take(&level->space, arena);
    level->work = zeroed_vector(&level->space, arena);
    if (!after_diagonal || !level->minus_inverse || !level->minus_x || !level->work)
        return NO_MEMORY;
    for (int32_t i = 0; i < n; i++) {
        after_diagonal[i] = factors->diagonal[i] + 1;
        level->minus_inverse[i] = -factors->inverse[i];
    }
    level->forward = slices_of_triangle(FORWARD, n, &factors->lower);
    level->backward = slices_of_triangle(BACKWARD, n, &factors->upper);
    level->lower = level->upper = slices_of_matrix(matrix);
    level->lower.rows.end = factors->diagonal;
    level->upper.rows.begin = after_diagonal;
    return RUNNING;
}

static Status create_level(Multigrid *multigrid, System *system, int depth)
{
    const Transfer *transfers = system->hierarchy.transfers;
    const Csr *matrix = depth == 0 ? &system->matrix : &transfers[depth - 1].coarse;
    Level *level = &multigrid->levels[depth];
    level->space = space_of(matrix->n, system->threads);
    level->team = team_for(system->threads, matrix->start[matrix->n] / 2, ENTRIES_PER_THREAD);
    level->factors = (Factors){.kind = SSOR, .space = &level->space, .least_diagonal = system->factors.least_diagonal};
    if (depth > 0 && (!(level->b = vector_take(&level->space, &system->arena)) ||
                      !(level->x = zeroed_vector(&level->space, &system->arena))))
        return NO_MEMORY;
    if (depth < multigrid->last) {
        level->restriction = slices_of_matrix(&transfers[depth].restriction);
        level->prolongation = slices_of_matrix(&transfers[depth].prolongation);
    } else if (multigrid->solves_last) {
        multigrid->inverse = slices_of_matrix(&system->hierarchy.inverse);
        return RUNNING;
    }
    Status status = create_smoother(level, &system->arena, matrix);
    system->factors.failed_row = level->factors.failed_row;
    return status;
}

Status multigrid_create(Multigrid **result, System *system)
{
    const Hierarchy *hierarchy = &system->hierarchy;
    Multigrid *multigrid = *result = TAKE(&system->arena, 1, Multigrid);
    Level *levels = TAKE_ZEROED(&system->arena, hierarchy->count + 1, Level);
    if (!multigrid || !levels)
        return NO_MEMORY;
    *multigrid = (Multigrid){levels, hierarchy->count, .solves_last = hierarchy->inverse.start != NULL};
    Status status = RUNNING;
    for (int depth = 0; depth <= multigrid->last && status == RUNNING; depth++)
        status = create_level(multigrid, system, depth);
    return status;
}

void multigrid_repack(Multigrid *multigrid, Arena *arena)
{
    for (int depth = 0; depth <= multigrid->last - multigrid->solves_last; depth++) {
        Level *level = &multigrid->levels[depth];
        Slices *square[] = {&level->forward, &level->backward, &level->lower, &level->upper};
        for (size_t i = 0; i < sizeof square / sizeof *square; i++)
            slices_repack(square[i], arena, true);
        if (depth < multigrid->last) {
            slices_repack(&level->restriction, arena, false);
            slices_repack(&level->prolongation, arena, false);
        }
    }
}

static void cycle(Multigrid *multigrid, int depth, const double *b, double *x)
{
    Level *level = &multigrid->levels[depth], *next = level + 1;
    if (depth == multigrid->last && multigrid->solves_last) {
        slices_multiply(&multigrid->inverse, ALONE, NULL, NULL, b, x);
        return;
    }
    slices_sweep(&level->forward, NULL, b, level->work);
    vector_multiply(&level->space, level->work, level->minus_inverse, level->minus_x);
    if (depth < multigrid->last) {
        slices_multiply(&level->upper, level->team, NULL, NULL, level->minus_x, level->work);
        slices_multiply(&level->restriction, level->team, NULL, NULL, level->work, next->b);
        vector_scale(&next->space, next->b, -1);
        cycle(multigrid, depth + 1, next->b, next->x);
        slices_multiply(&level->prolongation, level->team, level->minus_x, NULL, next->x, level->minus_x);
    }
    slices_multiply(&level->lower, level->team, b, NULL, level->minus_x, level->work);
    slices_sweep(&level->backward, level->factors.inverse, level->work, x);
}

void multigrid_cycle(Multigrid *multigrid, const double *v, double *z) { cycle(multigrid, 0, v, z); }
