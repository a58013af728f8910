/* Sorts a block's accesses into near and far (reuse.c says what those are), without a branch. */
#ifndef PERFATLAS_SPLIT_NEAR_FAR_H
#define PERFATLAS_SPLIT_NEAR_FAR_H

#include "../common.h"

enum { NEAR_INDEX_SHIFT = 16 };

typedef struct {
    size_t near, far;
} NearFar;

/* `times` holds each access's last time, and the block starts at `now`. Earlier times go to `far`, in order.
 * For each other access, unless its gap is at most `skipped_gap`, `near` gets its index << NEAR_INDEX_SHIFT |
 * the index of its key's last access. Both need room for `count`. Returns how many each got. */
NearFar split_near_far(const uint32_t *times, size_t count, uint32_t now, uint32_t skipped_gap, uint32_t *near,
                       uint32_t *far, bool avx2);

#endif
