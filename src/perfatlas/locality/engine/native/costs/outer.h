/* A set-associative LRU store that is asked on first-level misses alone: an outer cache, or the TLB. */
#ifndef PERFATLAS_OUTER_H
#define PERFATLAS_OUTER_H

#include <stdlib.h>

#include "../common.h"

typedef struct {
    size_t sets, ways;
} Shape;

typedef struct {
    Shape shape;
    uint64_t *entries; /* [sets][ways], most recently used first: tag << 1 | is_dirty, or 0 if empty */
    uint64_t space;    /* that of the process which asks, as in a Turn */
} Outer;

static inline size_t set_of(Shape shape, uint64_t tag) {
    return shape.sets & (shape.sets - 1) ? (tag - 1) % shape.sets : (tag - 1) & (shape.sets - 1);
}

static inline bool outer_init(Outer *outer, Shape shape) {
    *outer = (Outer){shape, calloc(shape.sets * shape.ways, sizeof(uint64_t)), 0};
    return outer->entries;
}

static inline uint64_t *outer_set(const Outer *outer, uint64_t tag) {
    return outer->entries + set_of(outer->shape, tag) * outer->shape.ways;
}

/* Moves `tag` to the front of its set, and returns whether it was there. */
KERNEL bool outer_touch(const Outer *outer, uint64_t tag) {
    uint64_t *set = outer_set(outer, tag), wanted = outer->space + tag, moving = wanted << 1;
    for (size_t way = 0, ways = outer->shape.ways; way < ways; way++) {
        uint64_t held = set[way];
        set[way] = moving;
        if (held >> 1 == wanted) {
            set[0] = held;
            return true;
        }
        moving = held;
    }
    return false;
}

/* Marks `tag` as written, and returns whether that will cost a write-back that was not due already. */
static inline bool outer_soil(const Outer *outer, uint64_t tag) {
    uint64_t *set = outer_set(outer, tag);
    for (size_t way = 0; way < outer->shape.ways; way++)
        if (set[way] >> 1 == outer->space + tag) {
            bool was_clean = !(set[way] & 1);
            set[way] |= 1;
            return was_clean;
        }
    return true;
}

#endif
