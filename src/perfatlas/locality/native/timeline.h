/* The set of live times: those that are the last access of some key. The reuse distance of an access is
 * the number of live times after its key's last one.
 *
 * One bit per time lies under a 16-way tree. Each child of a node has a counter: the live times in its
 * later siblings. A count therefore reads one counter per level, and an update is one vector addition per
 * level. The two lowest levels fit in 16 bits. A node of the lowest level covers exactly one block. */
#ifndef PERFATLAS_TIMELINE_H
#define PERFATLAS_TIMELINE_H

#include "region.h"

enum {
    WORD_BITS = 6,
    WORD = 1 << WORD_BITS,
    FAN_BITS = 4,
    FAN = 1 << FAN_BITS,
    NARROW_LEVELS = 2,
    MAX_WIDE_LEVELS = 5,
    /* Block 0 is never live, so that a time of 0 can mean "never". */
    FIRST_TIME = BLOCK,
};
_Static_assert(WORD * FAN == BLOCK, "a lowest node covers one block");

typedef uint16_t NarrowNode __attribute__((vector_size(FAN * sizeof(uint16_t)), aligned(2), may_alias));
typedef uint32_t HalfWideNode __attribute__((vector_size(FAN / 2 * sizeof(uint32_t)), aligned(4), may_alias));

/* Row c is -1 for each earlier sibling of child c, and 0 for the rest. */
#define EARLIER_4(c, from) -((from) < c), -((from) + 1 < c), -((from) + 2 < c), -((from) + 3 < c)
#define ROW(c) {EARLIER_4(c, 0), EARLIER_4(c, 4), EARLIER_4(c, 8), EARLIER_4(c, 12)}
#define ROWS_4(c) ROW(c), ROW(c + 1), ROW(c + 2), ROW(c + 3)
static _Alignas(64) const int16_t NARROW_ROWS[FAN][FAN] = {ROWS_4(0), ROWS_4(4), ROWS_4(8), ROWS_4(12)};
static _Alignas(64) const int32_t WIDE_ROWS[FAN][FAN] = {ROWS_4(0), ROWS_4(4), ROWS_4(8), ROWS_4(12)};
#define EARLIER_NARROW(child) (*(const NarrowNode *)NARROW_ROWS[child])
#define EARLIER_WIDE(child, half) (((const HalfWideNode *)WIDE_ROWS[child])[half])

typedef struct {
    Region memory;
    uint64_t *bits;
    uint16_t *narrow[NARROW_LEVELS];
    uint32_t *wide[MAX_WIDE_LEVELS];
    uint32_t *ranks; /* per block, while renumbering: the new number of its first live time */
    unsigned wide_levels;
    uint32_t now, capacity; /* multiples of BLOCK */
} Timeline;

/* Starts again with `live` live times in a row from FIRST_TIME, and room for several times as many. */
bool timeline_reset(Timeline *timeline, size_t live);

/* Readies timeline_rank. It overwrites the tree, so a reset must follow. */
void timeline_prepare_ranks(Timeline *timeline);

/* What a live time becomes after a reset. Time 0 stays 0, since all that belongs to block 0 is 0. */
KERNEL uint32_t timeline_rank(const Timeline *timeline, uint32_t time) {
    uint64_t earlier = timeline->bits[time / WORD] & (((uint64_t)1 << time % WORD) - 1);
    return timeline->ranks[time / BLOCK] + timeline->narrow[0][time / WORD] +
           (uint32_t)__builtin_popcountll(earlier);
}

/* Adds `change` live times to the counters of `word` and its ancestors, from `first_level` up. */
KERNEL void timeline_adjust(const Timeline *timeline, size_t word, unsigned first_level, int32_t change) {
    size_t child = word >> (first_level * FAN_BITS);
    for (unsigned level = first_level; level < NARROW_LEVELS; level++, child /= FAN) {
        NarrowNode *node = (NarrowNode *)timeline->narrow[level] + child / FAN;
        *node += EARLIER_NARROW(child % FAN) & (uint16_t)change;
    }
    for (unsigned level = 0; level < timeline->wide_levels; level++, child /= FAN) {
        HalfWideNode *node = (HalfWideNode *)timeline->wide[level] + child / FAN * 2;
        node[0] += EARLIER_WIDE(child % FAN, 0) & (uint32_t)change;
        node[1] += EARLIER_WIDE(child % FAN, 1) & (uint32_t)change;
    }
}

/* The number of live times in the words after `word`. */
KERNEL uint32_t timeline_after(const Timeline *timeline, size_t word) {
    uint32_t live = (uint32_t)timeline->narrow[0][word] + timeline->narrow[1][word / FAN];
    size_t child = word / FAN / FAN;
    for (unsigned level = 0; level < timeline->wide_levels; level++, child /= FAN)
        live += timeline->wide[level][child];
    return live;
}

/* Appends a block whose live times are the set bits of `words`. */
KERNEL void timeline_append(Timeline *timeline, const uint64_t words[FAN]) {
    size_t first = timeline->now / WORD;
    int32_t live = 0;
    for (size_t i = FAN; i-- > 0;) {
        timeline->bits[first + i] = words[i];
        timeline->narrow[0][first + i] = (uint16_t)live;
        live += __builtin_popcountll(words[i]);
    }
    timeline_adjust(timeline, first, 1, live);
    timeline->now += BLOCK;
}

/* Sets the first `count` bits of a block's words, and clears the rest. */
KERNEL void fill_block(uint64_t words[FAN], size_t count) {
    for (size_t i = 0; i < FAN; i++) {
        size_t set = count > i * WORD ? count - i * WORD : 0;
        words[i] = set >= WORD ? UINT64_MAX : ((uint64_t)1 << set) - 1;
    }
}

#endif
