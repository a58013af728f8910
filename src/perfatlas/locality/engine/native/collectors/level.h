/* One set-associative LRU cache of any shape. caches.h is faster, but takes only the standard shapes. */
#ifndef PERFATLAS_LEVEL_H
#define PERFATLAS_LEVEL_H

#include "../common.h"

typedef struct {
    /* [sets][ways], most recently used first, and then a copy of each set's first. A tag is its line + 1, so
     * 0 is an empty way. */
    loose_u64 *tags;
    size_t sets, ways;
} Level;

/* Touches each of `lines`, and says in `missed` whether it was absent. */
void level_simulate(Level level, const loose_u64 *lines, size_t count, uint8_t *missed);

#endif
