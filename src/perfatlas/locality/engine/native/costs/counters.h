/* What is counted for each instruction and its data, and the turns in which accesses come. */
#ifndef PERFATLAS_COUNTERS_H
#define PERFATLAS_COUNTERS_H

#include "../collectors/ledger.h"
#include "../collectors/pieces.h"

enum { LINE_BITS = 6, LINE_BYTES = 1 << LINE_BITS, PAGE_BITS = 12 };

/* A fetch is a miss in the first level. How long the processor waits for it depends on its kind. */
typedef enum { HIDDEN, OVERLAPPED, EXPOSED, FETCH_KINDS } FetchKind;

/* The columns of a row, which collectors/machine.py names in the same order. */
enum {
    LAST_ADDRESS = COLUMN_KEY + 1, /* this and the next are the prefetcher's memory of the instruction */
    LAST_STRIDE,
    USED_BYTES,
    TLB_MISSES,
    WRITE_BACKS,
    FALSE_SHARING,
    TRUE_SHARING,
    STRIDED_FETCHES, /* this and the next three are the evidence for remedies */
    COLUMN_FETCHES,
    BLOCKABLE_FETCHES,
    SPARSE_FETCHES,
    FETCHES /* and onwards: [the outer levels, then memory][FETCH_KINDS] */
};

/* The accesses of one thread, in order. */
typedef struct {
    const loose_u64 *records;
    Origins origins;
    size_t count;
    uint64_t space; /* is added to a tag wherever processes meet, so that they have no line in common */
} Turn;

/* A bit for each byte of its line that a piece touches. A size of 0 counts as 1. */
KERNEL uint64_t bytes_of(uint64_t piece) {
    uint64_t size = size_of(piece), offset = piece % LINE_BYTES;
    return (UINT64_MAX >> ((LINE_BYTES - size - !size) % LINE_BYTES)) << offset;
}

/* A line's number plus one, so that 0 can stand for no line. */
static inline uint64_t tag_of(uint64_t address) { return (address >> LINE_BITS) + 1; }

#endif
