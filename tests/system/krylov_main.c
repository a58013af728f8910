/* Runs every method without Python, for targets where only an emulator is at hand. Prints one line per solve. */
#include <math.h>
#include <stdio.h>

#include "methods/solver.h"

enum { SIDE = 23, ROWS_MOST = SIDE * SIDE };

static bool never(void) { return false; }

static void solve(const char *name, Csr matrix, const double *b, Options options, const Hierarchy *hierarchy)
{
    static double x[ROWS_MOST];
    Solver solver = {.system = {matrix, .hierarchy = hierarchy, .threads = 1}, .options = options};
    Watch watch = {INFINITY, INFINITY, never};
    solver_begin(&solver, (Goal){1e-10, 100, 3000, true}, b, x, true, &watch);
    solver_advance(&solver, INT64_MAX, &watch);
    long double squares = 0;
    for (int i = 0; i < matrix.n; i++) {
        long double r = b[i];
        for (int k = matrix.start[i]; k < matrix.start[i + 1]; k++)
            r -= (long double)matrix.value[k] * x[matrix.column[k]];
        squares += r * r;
    }
    printf("%s %d %d %d %d %d %g\n", name, options.method, options.preconditioner, options.spmv,
           solver.run.status == CONVERGED, (int)solver.run.iterations, sqrt((double)squares) / solver.run.b_norm);
    solver_free(&solver);
}

static void solve_every_way(const char *name, Csr matrix, const double *b)
{
    for (MethodKind method = 0; method < METHOD_KINDS; method++)
        for (PreconditionerKind kind = NONE; kind <= IC0; kind++)
            for (SpmvKind spmv = method == GMRES ? ROWS : AUTO; spmv <= AUTO; spmv++)
                if (method == CG ? kind <= SSOR || kind == IC0 : kind != IC0)
                    solve(name, matrix, b, (Options){method, kind, spmv, 30, INT64_MAX}, NULL);
}

/* Classical multigrid, aggregation, and aggregation for the modes 1 and x. */
static void solve_by_multigrid(Csr matrix, const double *b)
{
    static double modes[ROWS_MOST][2];
    for (int i = 0; i < ROWS_MOST; i++) {
        modes[i][0] = 1;
        modes[i][1] = i % SIDE;
    }
    const char *names[] = {"classical", "aggregation", "modes"};
    for (int way = 0; way < 3; way++) {
        Hierarchy hierarchy = {0};
        Recipe recipe = {way ? AGGREGATION : CLASSICAL, *modes, way == 2 ? 2 : 0, 1, INT64_MAX};
        if (hierarchy_build(&hierarchy, &matrix, recipe, &(Watch){INFINITY, INFINITY, never}) == RUNNING)
            solve(names[way], matrix, b, (Options){CG, MULTIGRID, AUTO, 30, INT64_MAX}, &hierarchy);
        arena_free(&hierarchy.arena);
    }
}

int main(void)
{
    static int32_t start[ROWS_MOST + 1], column[5 * ROWS_MOST];
    static double value[5 * ROWS_MOST], b[ROWS_MOST];
    int32_t count = 0;
    team_initialise();
    for (int i = 0; i < ROWS_MOST; start[++i] = count) {
        int neighbours[] = {i - SIDE, i % SIDE ? i - 1 : -1, i, (i + 1) % SIDE ? i + 1 : -1, i + SIDE};
        for (int k = 0; k < 5; k++) {
            if (neighbours[k] >= 0 && neighbours[k] < ROWS_MOST) {
                column[count] = neighbours[k];
                value[count++] = k == 2 ? 4 : -1;
            }
        }
        b[i] = i * i % 7 - 2;
    }
    solve_every_way("poisson", (Csr){ROWS_MOST, start, column, value}, b);
    solve_by_multigrid((Csr){ROWS_MOST, start, column, value}, b);
    Csr singular = {2, (int32_t[]){0, 2, 4}, (int32_t[]){0, 1, 0, 1}, (double[]){-6, -3, -4, -2}};
    solve_every_way("inconsistent", singular, (double[]){2, 2});
}
