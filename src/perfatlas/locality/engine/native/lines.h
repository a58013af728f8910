/* Turns accesses into the lines that they touch, and feeds those to the engine and the simulated caches. */
#ifndef PERFATLAS_LINES_H
#define PERFATLAS_LINES_H

#include "caches.h"
#include "reuse.h"

/* A packed record is size << PACKED_ADDRESS_BITS | address. */
enum { PACKED_ADDRESS_BITS = 48, MAX_ACCESS_BYTES = UINT16_MAX };

typedef struct {
    unsigned line_bits; /* at 0, an access is its start address alone */
    Reuse reuse;
    Caches caches;
    /* Lines that wait for a full block. One that repeats the line before it is only counted. */
    uint64_t waiting[BLOCK], last_line;
    size_t waiting_count, repeats;
} Lines;

bool lines_init(Lines *lines, unsigned line_bits, size_t free_pages, bool avx2);
void lines_free(Lines *lines);

/* A size of 0 counts as 1, and so does every size if `sizes` is NULL. */
Status lines_feed(Lines *lines, const loose_u64 *addresses, const loose_u32 *sizes, size_t count);
Status lines_feed_packed(Lines *lines, const loose_u64 *records, size_t count);

/* Takes in what is waiting, and frees all but the tally and the miss counts. */
Status lines_close(Lines *lines);

#endif
