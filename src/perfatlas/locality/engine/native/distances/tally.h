/* 64-bit counts per distance, at 4 bytes each: the hot loops increment 32-bit counters without a check, and
 * before any can wrap, their top bits move into an array that is otherwise never touched. */
#ifndef PERFATLAS_TALLY_H
#define PERFATLAS_TALLY_H

#include "../region.h"

typedef struct {
    Region low;     /* uint32_t per distance */
    Region carries; /* uint32_t per distance, in units of 2^31 */
    size_t length;
    uint64_t since_carry;
} Tally;

/* Makes room for `increments` more increments, of distances below `length`. */
bool tally_reserve(Tally *tally, size_t length, size_t increments);

/* The number of distances that occurred. */
size_t tally_used(const Tally *tally);

/* Writes those distances in ascending order, with their counts, and frees the tally as it goes. */
void tally_drain(Tally *tally, loose_u64 *distances, loose_u64 *counts);

void tally_free(Tally *tally);

#endif
