/* Feeds accesses to the engine as lines.h does, and also credits each distance to the access's origin. */
#ifndef PERFATLAS_ATTRIBUTION_H
#define PERFATLAS_ATTRIBUTION_H

#include "../lines.h"
#include "ledger.h"

/* The columns of a row. From COLUMN_LENGTHS on they count accesses by the bit length of their distance. */
enum { FIRST_ACCESS_LENGTH = 33 };
enum { COLUMN_CONFLICTS = COLUMN_KEY + 1, COLUMN_LENGTHS };
enum { LEDGER_COLUMNS = COLUMN_LENGTHS + FIRST_ACCESS_LENGTH + 1 };

/* The misses of a set-associative cache. One is a conflict if its distance is less than the cache's lines. */
typedef struct {
    const loose_u32 *marks; /* a word a record, as pieces.h describes them */
    uint64_t cache_lines;   /* 0 if no conflicts are to be counted */
} Misses;

/* Takes packed records. */
Status attribute(Lines *lines, Ledger *ledger, const loose_u64 *records, Origins origins, Misses misses,
                 size_t count);

#endif
