/* Exact reuse distances of a stream of keys. Memory follows the distinct keys, not the accesses. */
#ifndef PERFATLAS_REUSE_H
#define PERFATLAS_REUSE_H

#include "../keytable.h"
#include "tally.h"
#include "timeline.h"

/* Times are 32 bits wide, and renumbering must free a good share of them. */
#define MAX_KEYS ((size_t)1 << 31)
#define NO_DISTANCE UINT64_MAX /* that of a first access */

typedef struct {
    KeyTable last_access;
    Timeline timeline;
    Tally tally;
    size_t distinct;
    bool is_local; /* enough of the last block was adjacent to make adjacent.h pay */
    Region marks; /* uint32_t: moments of the past, as times */
    size_t mark_count;
    bool avx2;
} Reuse;

/* `free_pages` is as for keytable_init. After a failure, here or below, only reuse_free may follow. */
bool reuse_init(Reuse *reuse, size_t free_pages, bool avx2);
void reuse_free(Reuse *reuse);

/* Takes up to BLOCK keys. Writes their distances, or counts them in the tally if `distances` is NULL. */
Status reuse_block(Reuse *reuse, const loose_u64 *keys, size_t count, loose_u64 *distances);

/* Counts `count` accesses whose distance the caller knows. */
Status reuse_count(Reuse *reuse, size_t distance, size_t count);

/* Counts `count` accesses that each repeated the key before it, and so changed nothing. */
static inline Status reuse_repeats(Reuse *reuse, size_t count) { return reuse_count(reuse, 0, count); }

/* Counts up to BLOCK distances that reuse_block has written. */
Status reuse_count_each(Reuse *reuse, const uint64_t *distances, size_t count);

/* A caller may hold the latest keys itself, as recent.h does. These three count the accesses to other keys,
 * each further away by the `held` ones. Until all keys are given back, nothing else may read the engine. */

/* Hands `key` to the caller, and writes its distance. */
Status reuse_take(Reuse *reuse, uint64_t key, size_t held, uint64_t *distance);

/* Hands up to BLOCK keys to the caller, who gives one back after each. Also writes their `distances`, unless
 * that is NULL. */
Status reuse_exchange(Reuse *reuse, const uint64_t *taken, const uint64_t *given, size_t count, size_t held,
                      uint64_t *distances);

/* Takes up to BLOCK keys back, the latest last. */
Status reuse_give_back(Reuse *reuse, const uint64_t *keys, size_t count);

/* Remembers this moment. False if memory runs out. */
bool reuse_mark(Reuse *reuse);

/* Forgets every second mark, and keeps the first. */
void reuse_thin_marks(Reuse *reuse);

/* The number of distinct keys since a mark. */
uint32_t reuse_since_mark(const Reuse *reuse, size_t mark);

/* Frees all but the tally. No keys may follow. */
void reuse_close(Reuse *reuse);

#endif
