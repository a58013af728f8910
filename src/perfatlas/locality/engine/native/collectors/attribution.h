/* Feeds accesses to the engine as lines.h does, and also credits each distance to the access's origin. */
#ifndef PERFATLAS_ATTRIBUTION_H
#define PERFATLAS_ATTRIBUTION_H

#include "../lines.h"
#include "ledger.h"
#include "level.h"

/* The columns of a row. From COLUMN_LENGTHS on they count accesses by the bit length of their distance. */
enum { FIRST_ACCESS_LENGTH = 33 };
enum { COLUMN_MISSES = COLUMN_KEY + 1, COLUMN_CONFLICTS, COLUMN_LENGTHS };
enum { LEDGER_COLUMNS = COLUMN_LENGTHS + FIRST_ACCESS_LENGTH + 1 };

/* Takes packed records. A `level` without tags is not simulated. */
Status attribute(Lines *lines, Ledger *ledger, Level level, const loose_u64 *records, Origins origins,
                 size_t count);

#endif
