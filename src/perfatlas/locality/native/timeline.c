#include "timeline.h"

/* Renumbering visits every key. Room for this many times per key makes that a small share of the work, and
 * costs 1.3 bytes a key. */
enum { TIMES_PER_KEY = 8, MIN_CAPACITY = 1 << 22 };
static const size_t MAX_CAPACITY = UINT32_MAX / BLOCK * BLOCK;

static size_t nodes_for(size_t children) { return (children + FAN - 1) / FAN; }

/* Places the bits and the levels one after another from `base`, and returns their size in bytes. */
static size_t lay_out(Timeline *timeline, uintptr_t base) {
    size_t children = timeline->capacity / WORD, at = children * sizeof(uint64_t);
    timeline->bits = (uint64_t *)base;
    for (unsigned level = 0; level < NARROW_LEVELS; level++) {
        timeline->narrow[level] = (uint16_t *)(base + at);
        children = nodes_for(children);
        at += children * FAN * sizeof(uint16_t);
    }
    timeline->ranks = (uint32_t *)(base + at);
    at += children * FAN * sizeof(uint32_t);
    for (timeline->wide_levels = 0; children > 1; timeline->wide_levels++) {
        timeline->wide[timeline->wide_levels] = (uint32_t *)(base + at);
        children = nodes_for(children);
        at += children * FAN * sizeof(uint32_t);
    }
    return at;
}

bool timeline_reset(Timeline *timeline, size_t live) {
    region_free(&timeline->memory);
    size_t capacity = min_size(max_size(live * TIMES_PER_KEY, MIN_CAPACITY), MAX_CAPACITY);
    timeline->capacity = (uint32_t)(capacity / BLOCK * BLOCK);
    if (!region_reserve(&timeline->memory, lay_out(timeline, 0))) return false;
    lay_out(timeline, (uintptr_t)timeline->memory.data);
    timeline->now = FIRST_TIME;
    for (size_t done = 0; done < live; done += BLOCK) {
        uint64_t words[FAN];
        fill_block(words, live - done);
        timeline_append(timeline, words);
    }
    return true;
}

/* Turns each word's lowest counter into the number of live times before the word in its block. */
void timeline_prepare_ranks(Timeline *timeline) {
    uint32_t rank = FIRST_TIME;
    for (size_t block = FIRST_TIME / BLOCK; block < timeline->now / BLOCK; block++) {
        timeline->ranks[block] = rank;
        for (size_t word = block * FAN; word < (block + 1) * FAN; word++) {
            timeline->narrow[0][word] = (uint16_t)(rank - timeline->ranks[block]);
            rank += (uint32_t)__builtin_popcountll(timeline->bits[word]);
        }
    }
}
