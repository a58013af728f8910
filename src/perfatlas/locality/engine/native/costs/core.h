/* One thread's simulated core: its caches, TLB and prefetcher, and the ledger of what each access cost.
 *
 * A hit in the first level only marks the bytes that it used. All else happens on a miss, or on the first
 * write to a line. */
#ifndef PERFATLAS_CORE_H
#define PERFATLAS_CORE_H

#include "outer.h"
#include "prefetcher.h"

enum { MAX_LEVELS_OF_CACHE = 8, NEIGHBOURS = 16 };
static const uint32_t NEVER_FETCHED = UINT32_MAX;

/* A line's stay in the first level. */
typedef struct {
    /* What a read and a write must find to be plain hits. The second is 0 while the line is clean. */
    uint64_t tags[2];
    uint64_t used_bytes, last_use;
    size_t row; /* where the row starts that fetched it */
    /* The rest is 0 unless the fetch was regular, which is strided or hidden. */
    bool is_regular;
    bool is_next_column;  /* it came back for other bytes, on a walk that skips lines */
    bool may_be_a_record; /* it was read on a walk with a short stride */
    uint32_t clock, age;  /* when it came, and how many fetches after the line's last regular one */
} Stay;

/* A piece that has missed the first level. */
typedef struct {
    uint64_t address;
    bool is_write;
    const Stay *const *neighbours;
} Miss;

/* A line's last regular fetch. */
typedef struct {
    uint64_t address : 63;
    uint64_t began_column : 1; /* it was the first to come back for these bytes, on a walk that skips lines */
    uint32_t row, clock;
} PastFetch;

/* The first level, then the outer ones. Those from `first_shared` on belong to all cores. */
typedef struct {
    size_t count, first_shared;
    Shape shapes[MAX_LEVELS_OF_CACHE];
    Outer shared[MAX_LEVELS_OF_CACHE];
} Hierarchy;

typedef struct {
    const Hierarchy *hierarchy;
    Stay *stays;  /* [sets][ways], in no order */
    Stay **hints; /* by the low bits of a tag: where it was last found, which spares searching its set */
    size_t hint_mask;
    uint64_t accesses;
    uint32_t clock; /* the fetches so far */
    /* The stay of each piece of the block, after those of the last pieces before it. The NEIGHBOURS before a
     * piece stand for the rest of its loop. */
    const Stay *touched[NEIGHBOURS + BLOCK];
    Outer levels[MAX_LEVELS_OF_CACHE];  /* from 1 on */
    Outer tlb;
    Prefetcher prefetcher;
    PastFetch *past; /* by hash of the line */
    Ledger ledger;
    bool avx2;
} Core;

/* NULL if memory runs out. The hierarchy must outlive the core. */
Core *core_new(const Hierarchy *hierarchy, bool avx2);
void core_free(Core *core);

/* Sets a `miss_mark` in the word of each record that misses the first level. False if memory runs out. */
bool core_run(Core *core, Turn turn, loose_u32 *miss_marks);

/* Accounts for the lines that are still in the first level. No turn may follow. */
void core_finish(Core *core);

#endif
