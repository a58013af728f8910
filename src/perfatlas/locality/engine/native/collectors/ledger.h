/* Counts by owner: an instruction, or a piece of data. Memory follows the owners that made an access. */
#ifndef PERFATLAS_LEDGER_H
#define PERFATLAS_LEDGER_H

#include "../region.h"

/* The columns of an owner's row. Those before COLUMN_FIRST count reuses by the bit length of the distance. */
enum { COLUMN_FIRST = 33, COLUMN_MISSES, COLUMN_CONFLICTS, COLUMN_OWNER, LEDGER_COLUMNS };
enum { MAX_OWNERS = 1 << 28 };

typedef struct {
    Region places; /* uint32_t by owner: its row + 1, or 0 if it has none */
    Region rows;   /* uint64_t[row_count][LEDGER_COLUMNS] */
    size_t row_count;
} Ledger;

/* What became of a block of lines. */
typedef struct {
    size_t count, miss_count;
    uint8_t columns[BLOCK];
    uint16_t misses[BLOCK]; /* the lines that a set-associative cache lacked */
    bool conflicts[BLOCK];  /* for each of `misses`: a fully associative cache had it */
} Outcomes;

/* Credits line i of the block to `owners[sources[i]]`. */
Status ledger_add(Ledger *ledger, const Outcomes *outcomes, const loose_u32 *owners, const uint32_t *sources);

void ledger_free(Ledger *ledger);

#endif
