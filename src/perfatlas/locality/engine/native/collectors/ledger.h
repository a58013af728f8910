/* Rows of counters, one for each pair of an instruction and the data that it touched. Memory follows the
 * pairs that occur. */
#ifndef PERFATLAS_LEDGER_H
#define PERFATLAS_LEDGER_H

#include "../region.h"

/* A row's first word is its key: site << SITE_SHIFT | owner. */
enum { COLUMN_KEY, SITE_SHIFT = 32, RECENT_PAIRS = 1 << 11 };

/* A pair, and the word at which its row starts. No row starts at 0, so that marks an empty entry. */
typedef struct {
    uint64_t key;
    size_t start;
} Pair;

typedef struct {
    size_t width, row_count;
    Region rows;               /* uint64_t[1 + row_count][width]; the first is left empty */
    Region index;              /* Pair[2^index_bits], open addressing, at most half full */
    unsigned index_bits;       /* 0 before the first row */
    Pair recent[RECENT_PAIRS]; /* by site: its last pair. The sites of a loop have neighbouring numbers. */
} Ledger;

/* The numbers of each access's instruction and data. `owners` may be NULL, which makes every owner 0. */
typedef struct {
    const loose_u32 *sites, *owners;
} Origins;

static inline uint64_t key_at(Origins origins, size_t i) {
    return (uint64_t)origins.sites[i] << SITE_SHIFT | (origins.owners ? origins.owners[i] : 0);
}

/* Hashes a number to `bits` bits, so that neighbouring numbers land far apart. */
static inline size_t scatter(uint64_t number, unsigned bits) {
    return (size_t)(number * 0x9E3779B97F4A7C15u >> (64 - bits));
}

size_t ledger_find_or_add(Ledger *ledger, uint64_t key);

/* Gives the word at which the key's row starts, or 0 if memory runs out. The rows may have moved. */
static inline size_t ledger_start(Ledger *ledger, uint64_t key) {
    Pair *recent = &ledger->recent[(key >> SITE_SHIFT) % RECENT_PAIRS];
    if (UNLIKELY(recent->key != key || !recent->start)) *recent = (Pair){key, ledger_find_or_add(ledger, key)};
    return recent->start;
}

static inline uint64_t *ledger_row(const Ledger *ledger, size_t start) {
    return (uint64_t *)ledger->rows.data + start;
}

void ledger_free(Ledger *ledger);

#endif
