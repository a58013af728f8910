/* The frame of every bundled program:  PROGRAM [SIZE [REPEATS | SECONDSs]]
 *
 * A program defines `run`, which solves one problem of the given size, checks the answer by a route of its
 * own, and returns whether it holds. The exit status is 0 only if every repeat passed. Inputs come from a
 * fixed seed and do not depend on the number of threads.
 */
#ifndef PERFATLAS_HARNESS_H
#define PERFATLAS_HARNESS_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define PI 3.14159265358979323846

enum { CHECK_FAILED = 1, BAD_USAGE = 2, OUT_OF_MEMORY = 3 };

typedef struct {
    const char *name;
    const char *size_means;
    long least, usual, most;
    bool power_of_two;
    bool (*run)(long size);
} Program;

/* Zeroed memory for `count` items, or the end of the program. */
static inline void *allocate(size_t count, size_t item_bytes) {
    void *memory = calloc(count ? count : 1, item_bytes);
    if (!memory) {
        fprintf(stderr, "out of memory: choose a smaller size\n");
        exit(OUT_OF_MEMORY);
    }
    return memory;
}

/* The index-th number of the SplitMix64 sequence. It keeps no state, so threads may draw in any order. */
static inline uint64_t random_bits(uint64_t index) {
    uint64_t bits = (index + 1) * 0x9E3779B97F4A7C15u;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9u;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBu;
    return bits ^ (bits >> 31);
}

/* Uniform in [0, 1). */
static inline double random_unit(uint64_t index) { return (double)(random_bits(index) >> 11) * 0x1p-53; }

static inline double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline int usage(const Program *program) {
    fprintf(stderr, "usage: %s [SIZE [REPEATS | SECONDSs]]\nSIZE is %s: %sfrom %ld to %ld\n", program->name,
            program->size_means, program->power_of_two ? "a power of two " : "",
            program->least, program->most);
    return BAD_USAGE;
}

static inline int run_program(const Program *program, int argc, char **argv) {
    char *size_end = "", *unit = "";
    long size = argc > 1 ? strtol(argv[1], &size_end, 10) : program->usual;
    double amount = argc > 2 ? strtod(argv[2], &unit) : 1;
    bool timed = strcmp(unit, "s") == 0;
    if (argc > 3 || *size_end || size < program->least || size > program->most) return usage(program);
    if (program->power_of_two && (size & (size - 1))) return usage(program);
    if (!(amount > 0) || !isfinite(amount) || (*unit && !timed)) return usage(program);

    double deadline = timed ? seconds_now() + amount : 0;
    long repeats = 0;
    do {
        if (!program->run(size)) {
            fprintf(stderr, "%s %ld: WRONG RESULT\n", program->name, size);
            return CHECK_FAILED;
        }
        repeats++;
    } while (timed ? seconds_now() < deadline : (double)repeats < amount);
    printf("%s %ld: verified, %ld run(s)\n", program->name, size, repeats);
    return 0;
}

#endif
