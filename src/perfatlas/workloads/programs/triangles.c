/* Counts triangles by intersecting sorted adjacency lists. The graph is a ring in which each vertex is joined
 * to the next REACH, with its vertices shuffled. Check: such a ring has n REACH (REACH - 1) / 2 triangles. */
#include "harness.h"

enum { REACH = 8 };

typedef struct {
    long *start;
    int32_t *neighbour; /* of each vertex, those with a higher number, ascending */
} Graph;

static int32_t *shuffled(long n) {
    int32_t *order = allocate(n, sizeof *order);
    for (long i = 0; i < n; i++) {
        long j = (long)(random_bits(i) % (uint64_t)(i + 1));
        order[i] = order[j];
        order[j] = (int32_t)i;
    }
    return order;
}

static void insert_sorted(int32_t *list, long length, int32_t value) {
    for (; length > 0 && list[length - 1] > value; length--) list[length] = list[length - 1];
    list[length] = value;
}

static Graph ring(long n) {
    Graph graph = {allocate(n + 1, sizeof(long)), allocate(n * REACH, sizeof(int32_t))};
    int32_t *vertex = shuffled(n);
#pragma omp parallel for
    for (long i = 0; i < n; i++)
        for (long j = i + n - REACH; j <= i + n + REACH; j++)
            graph.start[vertex[i] + 1] += vertex[j % n] > vertex[i];
    for (long v = 0; v < n; v++) graph.start[v + 1] += graph.start[v];
#pragma omp parallel for
    for (long i = 0; i < n; i++) {
        long length = 0;
        for (long j = i + n - REACH; j <= i + n + REACH; j++)
            if (vertex[j % n] > vertex[i])
                insert_sorted(graph.neighbour + graph.start[vertex[i]], length++, vertex[j % n]);
    }
    free(vertex);
    return graph;
}

static long common_neighbours(const Graph *graph, long u, long v) {
    long common = 0, i = graph->start[u], j = graph->start[v];
    while (i < graph->start[u + 1] && j < graph->start[v + 1]) {
        int32_t a = graph->neighbour[i], b = graph->neighbour[j];
        common += a == b;
        i += a <= b;
        j += b <= a;
    }
    return common;
}

static bool run(long n) {
    Graph graph = ring(n);
    int64_t triangles = 0;
#pragma omp parallel for schedule(dynamic, 256) reduction(+ : triangles)
    for (long u = 0; u < n; u++)
        for (long k = graph.start[u]; k < graph.start[u + 1]; k++)
            triangles += common_neighbours(&graph, u, graph.neighbour[k]);
    free(graph.start), free(graph.neighbour);
    return triangles == (int64_t)n * REACH * (REACH - 1) / 2;
}

int main(int argc, char **argv) {
    const Program program = {"triangles", "the number of vertices", 64, 10000, 1L << 26, false, run};
    return run_program(&program, argc, argv);
}
