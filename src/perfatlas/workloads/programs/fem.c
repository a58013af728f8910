/* Heat flow in a cube of trilinear finite elements: assembly, then Chebyshev iteration.
 * Check (the patch test): a linear temperature on the boundary is reproduced inside. */
#include "harness.h"

enum { CORNERS = 8, STENCIL = 27, CENTRE = 13, ITERATIONS_PER_SIDE = 3 };
static const double MAX_ERROR = 1e-2;

/* A unit element's stiffness between two corners, by the number of coordinates in which they differ. */
static const double STIFFNESS[] = {1.0 / 3, 0, -1.0 / 12, -1.0 / 12};
/* No eigenvalue of the assembled matrix lies above this. */
static const double LARGEST_EIGENVALUE = 4;

typedef struct {
    int32_t node[STENCIL];
    double value[STENCIL];
} Row;

static long node_at(long n, long x, long y, long z) { return (z * (n + 1) + y) * (n + 1) + x; }

static void add_element(long n, Row *rows, long x, long y, long z) {
    for (int a = 0; a < CORNERS; a++) {
        Row *row = &rows[node_at(n, x + (a & 1), y + (a >> 1 & 1), z + (a >> 2))];
        for (int b = 0; b < CORNERS; b++) {
            int dx = (b & 1) - (a & 1), dy = (b >> 1 & 1) - (a >> 1 & 1), dz = (b >> 2) - (a >> 2);
            int slot = CENTRE + 9 * dz + 3 * dy + dx;
            row->node[slot] = (int32_t)node_at(n, x + (b & 1), y + (b >> 1 & 1), z + (b >> 2));
            row->value[slot] += STIFFNESS[abs(dx) + abs(dy) + abs(dz)];
        }
    }
}

/* Layers of elements two apart share no node, so the even layers, then the odd, assemble in parallel. */
static void assemble(long n, Row *rows) {
    for (int parity = 0; parity < 2; parity++) {
#pragma omp parallel for
        for (long z = parity; z < n; z += 2)
            for (long y = 0; y < n; y++)
                for (long x = 0; x < n; x++) add_element(n, rows, x, y, z);
    }
}

/* Sets step = keep * step + gain * residual at the inner nodes, and moves the temperatures by it. */
static void iterate(long n, const Row *rows, double *heat, double *step, double keep, double gain) {
#pragma omp parallel for
    for (long z = 1; z < n; z++)
        for (long y = 1; y < n; y++)
            for (long i = node_at(n, 1, y, z); i < node_at(n, n, y, z); i++) {
                double flow = 0;
                for (int slot = 0; slot < STENCIL; slot++)
                    flow += rows[i].value[slot] * heat[rows[i].node[slot]];
                step[i] = keep * step[i] - gain * flow;
            }
#pragma omp parallel for
    for (long i = 0; i <= node_at(n, n, n, n); i++) heat[i] += step[i];
}

static void solve(long n, const Row *rows, double *heat, double *step) {
    double cosine = cos(PI / (double)n), mass = (2 + cosine) / 3;
    double smallest = fmin(6 * (1 - cosine) * mass * mass, 1); /* the smoothest mode's, or a bound below it */
    double middle = (LARGEST_EIGENVALUE + smallest) / 2, radius = (LARGEST_EIGENVALUE - smallest) / 2;
    double ratio = radius / middle;
    iterate(n, rows, heat, step, 0, 1 / middle);
    for (long k = 0; k < ITERATIONS_PER_SIDE * n; k++) {
        double next = 1 / (2 * middle / radius - ratio);
        iterate(n, rows, heat, step, next * ratio, 2 * next / radius);
        ratio = next;
    }
}

static double linear_heat(long n, long node) {
    long side = n + 1;
    return (double)(node % side + 2 * (node / side % side) + 3 * (node / side / side)) / (double)(6 * n);
}

static bool run(long n) {
    long nodes = node_at(n, n, n, n) + 1;
    Row *rows = allocate(nodes, sizeof *rows);
    double *heat = allocate(nodes, sizeof *heat), *step = allocate(nodes, sizeof *step);
    assemble(n, rows);
    for (long i = 0; i < nodes; i++) {
        bool inner = i % (n + 1) % n && i / (n + 1) % (n + 1) % n && i / (n + 1) / (n + 1) % n;
        heat[i] = inner ? 0 : linear_heat(n, i);
    }
    solve(n, rows, heat, step);
    bool right = true;
    for (long i = 0; i < nodes; i++) right &= fabs(heat[i] - linear_heat(n, i)) < MAX_ERROR;
    free(rows), free(heat), free(step);
    return right;
}

int main(int argc, char **argv) {
    const Program program = {"fem", "the elements along a side", 2, 12, 400, false, run};
    return run_program(&program, argc, argv);
}
