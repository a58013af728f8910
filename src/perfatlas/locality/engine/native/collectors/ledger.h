/* Rows of counters, one for each pair of an instruction and the data that it touched. Memory follows the
 * pairs that occur. */
#ifndef PERFATLAS_LEDGER_H
#define PERFATLAS_LEDGER_H

#include "../region.h"

/* A row's first word is its key: site << SITE_SHIFT | owner. */
enum { COLUMN_KEY, SITE_SHIFT = 32 };

/* A pair, and the word at which its row starts. No row starts at 0, and no site has the highest number, so an
 * entry of zeros is empty by either field. */
typedef struct {
    uint64_t inverted_key;
    size_t start;
} Pair;

typedef struct {
    size_t width, row_count;
    Region rows;         /* uint64_t[1 + row_count][width]; the first is left empty */
    Region index;        /* Pair[2^index_bits], open addressing, at most half full */
    unsigned index_bits; /* 0 before the first row */
    /* As many, by the low bits of a site: its last pair. The sites of a loop have neighbouring numbers. */
    Region recent;
} Ledger;

/* The numbers of each access's instruction and data. */
typedef struct {
    const loose_u32 *sites, *owners;
} Origins;

/* Hashes a number to `bits` bits, so that neighbouring numbers land far apart. */
static inline size_t scatter(uint64_t number, unsigned bits) {
    return (size_t)(number * 0x9E3779B97F4A7C15u >> (64 - bits));
}

/* Gives the word at which the key's row starts, or 0 if memory runs out. */
size_t ledger_find_or_add(Ledger *ledger, uint64_t key);

KERNEL Pair *recent_pair(const Ledger *ledger, uint64_t site) {
    return (Pair *)ledger->recent.data + (site & (((size_t)1 << ledger->index_bits) - 1));
}

/* Finds the word at which the row of access `i` starts. The rows may move. False if memory runs out. */
KERNEL bool ledger_locate(Ledger *ledger, Origins origins, size_t i, size_t *start) {
    uint64_t site = origins.sites[i], key = site << SITE_SHIFT | origins.owners[i];
    if (LIKELY(ledger->index_bits && recent_pair(ledger, site)->inverted_key == ~key)) {
        *start = recent_pair(ledger, site)->start;
        return true;
    }
    if (!(*start = ledger_find_or_add(ledger, key))) return false;
    *recent_pair(ledger, site) = (Pair){~key, *start};
    return true;
}

static inline uint64_t *ledger_row(const Ledger *ledger, size_t start) {
    return (uint64_t *)ledger->rows.data + start;
}

void ledger_free(Ledger *ledger);

#endif
