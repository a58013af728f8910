/* A binary heap of nodes, the least key first. A node whose key falls is pushed again, and its user skips the
 * stale copies. */
#pragma once

#include "base/simd.h"

typedef struct {
    double key;
    int32_t node;
} Keyed;

typedef struct {
    Keyed *items;
    int64_t count;
} Heap;

INLINE void heap_push(Heap *heap, double key, int32_t node)
{
    int64_t at = heap->count++;
    for (; at > 0 && key < heap->items[(at - 1) / 2].key; at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = (Keyed){key, node};
}

INLINE Keyed heap_pop(Heap *heap)
{
    Keyed *items = heap->items, least = items[0], last = items[--heap->count];
    int64_t at = 0;
    for (int64_t child; (child = 2 * at + 1) < heap->count; at = child) {
        child += child + 1 < heap->count && items[child + 1].key < items[child].key;
        if (last.key <= items[child].key)
            break;
        items[at] = items[child];
    }
    items[at] = last;
    return least;
}
