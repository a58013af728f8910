/* The top of the LRU stack: the few lines that were used last, which most accesses of a program find there.
 *
 * An access pushes lines down, level by level, until it meets its own. A level therefore holds the line that
 * the last access to reach it brought from above, and a whole batch can pass one level at a time: compare
 * each wanted line with what the access before it brought, count the hits, and hand the others on. That has
 * no branch, and takes eight accesses at once. The few that pass every level go to reuse.h, each with the
 * line that it has pushed out.
 *
 * Lines are compared by their low 32 bits. The rest must follow from those, as it does where a program uses
 * a few regions of its address space. Other lines, and stretches with little reuse, skip all this. */
#ifndef PERFATLAS_RECENT_H
#define PERFATLAS_RECENT_H

#include "reuse.h"

enum { RECENT_LEVELS = 32, RECENT_BATCH = 4 * BLOCK, RECENT_LANES = 8, ZONE_SHIFT = 24, ZONES = 256 };

typedef struct {
    uint32_t held[RECENT_LEVELS], depth; /* the levels in use; `Reuse` lacks their lines */
    uint32_t high_halves[ZONES];         /* of the lines, by the top byte of the low half */
    bool has_high_halves;
    size_t blocks_to_skip;
    /* Accesses that wait for a full batch. */
    uint32_t wanted[RECENT_BATCH + RECENT_LANES];
    size_t waiting;
    /* Accesses that have passed every level, and wait for a full block. */
    uint64_t entering[BLOCK], leaving[BLOCK];
    size_t passed;
} Recent;

/* Counts the distances of up to BLOCK lines in the tally of `reuse`, at the latest on recent_flush. */
Status recent_block(Recent *recent, Reuse *reuse, const uint64_t *lines, size_t count);

/* Counts them at once, and also writes them. No line of recent_block may be waiting. */
Status recent_distances(Recent *recent, Reuse *reuse, const uint64_t *lines, size_t count,
                        uint64_t *distances);

/* Leaves `reuse` as if it had been given every line itself. */
Status recent_flush(Recent *recent, Reuse *reuse);

#endif
