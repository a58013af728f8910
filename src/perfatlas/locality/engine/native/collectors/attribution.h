/* Feeds accesses to the engine as lines.h does, and also credits each distance to the access's owners. */
#ifndef PERFATLAS_ATTRIBUTION_H
#define PERFATLAS_ATTRIBUTION_H

#include "../lines.h"
#include "ledger.h"
#include "level.h"

enum { BY_CODE, BY_DATA, LEDGERS };

/* Takes packed records. `owners[ledger]` has one number a record, or is NULL. A `level` without tags is not
 * simulated. */
Status attribute(Lines *lines, Ledger ledgers[LEDGERS], Level level, const loose_u64 *records,
                 const loose_u32 *const owners[LEDGERS], size_t count);

#endif
