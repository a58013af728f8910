/* Zero-filled memory that grows without being copied, and costs nothing until it is touched. */
#ifndef PERFATLAS_REGION_H
#define PERFATLAS_REGION_H

#include "common.h"

typedef struct {
    void *data;
    size_t bytes;
} Region;

/* Makes the region at least `bytes` long. Its content is kept, but may move. False if memory runs out. */
bool region_reserve(Region *region, size_t bytes);

/* Hands the memory of the first `bytes` back early. The caller must not use that part again. */
void region_discard(Region *region, size_t bytes);

void region_free(Region *region);

#endif
