/* Loops with a fault that has a known remedy, their mended forms, and loops that have none.
 * `remedies NAME` runs the function of that name. */
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#define KERNEL __attribute__((noinline)) void
#define EACH(index, count) for (long index = 0; index < (count); index++)

enum { N = 1000, MANY = 1 << 19, TILE = 20 };
volatile double result;

static void *zeros(size_t bytes) {
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static uint64_t mixed(uint64_t number) {
    number *= 0x9E3779B97F4A7C15u;
    return (number ^ number >> 29) * 0xBF58476D1CE4E5B9u >> 32;
}

/* ---- Loop order ---- */

KERNEL columns(void) {
    double(*a)[N] = zeros(sizeof(double[N][N])), sum = 0;
    EACH(j, N) EACH(i, N) sum += a[i][j];
    result = sum;
}

KERNEL rows(void) {
    double(*a)[N] = zeros(sizeof(double[N][N])), sum = 0;
    EACH(i, N) EACH(j, N) sum += a[i][j];
    result = sum;
}

/* The second walk of each column costs most. */
KERNEL columns_twice(void) {
    volatile double(*a)[100] = zeros(sizeof(double[N][100]));
    EACH(j, 100) {
        double sum = 0;
        EACH(i, N) sum += a[i][j];
        EACH(i, N) a[i][j] -= sum;
    }
}

KERNEL rows_twice(void) {
    volatile double(*a)[100] = zeros(sizeof(double[N][100]));
    double sums[100] = {0};
    EACH(i, N) EACH(j, 100) sums[j] += a[i][j];
    EACH(i, N) EACH(j, 100) a[i][j] -= sums[j];
}

KERNEL product_ijk(void) {
    double(*a)[N] = zeros(sizeof(double[4][N])), (*c)[100] = zeros(sizeof(double[4][100]));
    double(*b)[100] = zeros(sizeof(double[N][100]));
    EACH(i, 4) EACH(j, 100) EACH(k, N) c[i][j] += a[i][k] * b[k][j];
    result = c[1][1];
}

KERNEL product_ikj(void) {
    double(*a)[N] = zeros(sizeof(double[4][N])), (*c)[100] = zeros(sizeof(double[4][100]));
    double(*b)[100] = zeros(sizeof(double[N][100]));
    EACH(i, 4) EACH(k, N) EACH(j, 100) c[i][j] += a[i][k] * b[k][j];
    result = c[1][1];
}

/* ---- Blocking ---- */

KERNEL transpose(void) {
    double(*a)[N] = zeros(sizeof(double[N][N])), (*b)[N] = zeros(sizeof(double[N][N]));
    EACH(i, N) EACH(j, N) b[j][i] = a[i][j];
    result = b[1][1];
}

KERNEL transpose_tiles(void) {
    double(*a)[N] = zeros(sizeof(double[N][N])), (*b)[N] = zeros(sizeof(double[N][N]));
    EACH(y, N / TILE) EACH(x, N / TILE) EACH(i, TILE) EACH(j, TILE)
        b[x * TILE + j][y * TILE + i] = a[y * TILE + i][x * TILE + j];
    result = b[1][1];
}

enum { FEW = 12, SIDE = 500 };

KERNEL large_product(void) {
    double(*a)[SIDE] = zeros(sizeof(double[FEW][SIDE])), (*c)[SIDE] = zeros(sizeof(double[FEW][SIDE]));
    double(*b)[SIDE] = zeros(sizeof(double[SIDE][SIDE]));
    EACH(i, FEW) EACH(k, SIDE) EACH(j, SIDE) c[i][j] += a[i][k] * b[k][j];
    result = c[1][1];
}

KERNEL large_product_tiles(void) {
    double(*a)[SIDE] = zeros(sizeof(double[FEW][SIDE])), (*c)[SIDE] = zeros(sizeof(double[FEW][SIDE]));
    double(*b)[SIDE] = zeros(sizeof(double[SIDE][SIDE]));
    EACH(t, SIDE / TILE) EACH(i, FEW) EACH(k, TILE) EACH(j, SIDE)
        c[i][j] += a[i][t * TILE + k] * b[t * TILE + k][j];
    result = c[1][1];
}

/* ---- Padding ---- */

static inline __attribute__((always_inline)) void sum_columns(long width) {
    double *a = zeros(sizeof(double[64]) * width), sum = 0;
    EACH(repeat, 8) EACH(j, 512) EACH(i, 64) sum += a[i * width + j];
    result = sum;
}

KERNEL aligned_rows(void) { sum_columns(512); }
KERNEL padded_rows(void) { sum_columns(520); }

static inline __attribute__((always_inline)) void sum_arrays(long gap) {
    double *a = zeros(sizeof(double[12]) * gap), sum = 0;
    EACH(i, 1 << 15) _Pragma("GCC unroll 12") EACH(array, 12) sum += a[array * gap + i];
    result = sum;
}

KERNEL aligned_arrays(void) { sum_arrays(1 << 15); }
KERNEL padded_arrays(void) { sum_arrays((1 << 15) + 8); }

/* ---- Splitting a structure ---- */

KERNEL records(void) {
    struct { double mass, rest[8]; } *bodies = zeros(72 * MANY / 8);
    double sum = 0;
    EACH(repeat, 4) EACH(i, MANY / 8) sum += bodies[i].mass;
    result = sum;
}

KERNEL fields(void) {
    double *masses = zeros(8 * MANY / 8), sum = 0;
    EACH(repeat, 4) EACH(i, MANY / 8) sum += masses[i];
    result = sum;
}

/* ---- Separating threads' data ---- */

static long counters[32] __attribute__((aligned(64)));
static pthread_barrier_t start;

__attribute__((noinline)) void *count(void *counter) {
    pthread_barrier_wait(&start);
    EACH(i, MANY) __atomic_fetch_add((long *)counter, 1, __ATOMIC_RELAXED);
    return NULL;
}

static void count_in_two_threads(long other) {
    pthread_t thread;
    pthread_barrier_init(&start, NULL, 2);
    pthread_create(&thread, NULL, count, &counters[other]);
    count(&counters[0]);
    pthread_join(thread, NULL);
}

KERNEL near_counters(void) { count_in_two_threads(1); }
KERNEL far_counters(void) { count_in_two_threads(16); }
KERNEL one_counter(void) { count_in_two_threads(0); }

/* ---- No fault ---- */

KERNEL stream(void) {
    double *a = zeros(8 * MANY), *b = zeros(8 * MANY), *c = zeros(8 * MANY);
    EACH(repeat, 3) EACH(i, MANY) a[i] += b[i] + 3 * c[i];
    result = a[1];
}

KERNEL stencil(void) {
    double(*a)[SIDE] = zeros(sizeof(double[SIDE][SIDE])), (*b)[SIDE] = zeros(sizeof(double[SIDE][SIDE]));
    EACH(step, 4) {
        EACH(i, SIDE - 2) EACH(j, SIDE - 2) b[i + 1][j + 1] = a[i][j + 1] + a[i + 1][j] + a[i + 2][j + 1];
        EACH(i, SIDE) EACH(j, SIDE) a[i][j] += b[i][j];
    }
    result = a[1][1];
}

KERNEL gather(void) {
    double *a = zeros(8 * MANY), sum = 0;
    int *places = zeros(4 * MANY);
    EACH(i, MANY) places[i] = mixed(i) % MANY;
    EACH(repeat, 2) EACH(i, MANY) sum += a[places[i]];
    result = sum;
}

KERNEL hash_table(void) {
    struct { long key, value[7]; } *slots = zeros(64 * MANY / 4);
    EACH(i, MANY / 4) slots[i].key = -1;
    EACH(repeat, 3) EACH(key, MANY / 6) {
        long place = mixed(key) % (MANY / 4);
        while (slots[place].key != key && slots[place].key != -1) place = (place + 1) % (MANY / 4);
        slots[place].key = key;
        slots[place].value[0]++;
    }
    result = slots[1].value[0];
}

/* A stream with four times the misses of a pointer chase, which natively takes far longer. */
KERNEL sweep(volatile long (*lines)[8]) {
    long sum = 0;
    EACH(repeat, 8) EACH(i, MANY) sum += lines[i][0];
    result = sum;
}

KERNEL chase(long (*lines)[8]) {
    long place = 0;
    EACH(i, 2 * MANY) place = lines[place][0];
    result = place;
}

KERNEL sweep_and_chase(void) {
    long(*lines)[8] = zeros(64 * MANY);
    EACH(i, MANY) lines[i][0] = (i * 1664525 + 1013904223) % MANY;
    sweep(lines);
    chase(lines);
}

int main(int argc, char **argv) {
#define RUN(kernel) if (argc == 2 && !strcmp(argv[1], #kernel)) return kernel(), 0;
    RUN(columns) RUN(rows) RUN(columns_twice) RUN(rows_twice) RUN(product_ijk) RUN(product_ikj)
    RUN(transpose) RUN(transpose_tiles) RUN(large_product) RUN(large_product_tiles)
    RUN(aligned_rows) RUN(padded_rows) RUN(aligned_arrays) RUN(padded_arrays)
    RUN(records) RUN(fields) RUN(near_counters) RUN(far_counters) RUN(one_counter)
    RUN(stream) RUN(stencil) RUN(gather) RUN(hash_table) RUN(sweep_and_chase)
    return 1;
}
