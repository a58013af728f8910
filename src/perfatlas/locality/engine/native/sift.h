/* Sorts a block's accesses into near and far (reuse.c says what those are), without a branch. */
#ifndef PERFATLAS_SIFT_H
#define PERFATLAS_SIFT_H

#include "common.h"

enum { NEAR_INDEX_SHIFT = 16 };

/* `times` holds each access's last time, and the block starts at `now`. Earlier times go to `far`, in order,
 * and their number is returned. For each other access, `near` gets its index << NEAR_INDEX_SHIFT | the index
 * of its key's last access. Both need room for `count`. */
size_t sift(const uint32_t *times, size_t count, uint32_t now, uint32_t *near, uint32_t *far, bool avx2);

#endif
