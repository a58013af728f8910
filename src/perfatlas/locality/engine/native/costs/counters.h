/* What is counted for each instruction and its data, and the pieces into which accesses are cut for that. */
#ifndef PERFATLAS_COUNTERS_H
#define PERFATLAS_COUNTERS_H

#include "../accesses.h"
#include "../collectors/ledger.h"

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

/* The part of an access that lies in one line. */
typedef struct {
    uint64_t address;
    uint64_t bytes; /* a bit for each byte of the line */
    bool is_write;
} Piece;

/* The accesses of one thread, in order. */
typedef struct {
    const loose_u64 *records;
    Origins origins;
    size_t count;
    uint64_t space; /* is added to a tag wherever processes meet, so that they have no line in common */
} Turn;

/* Gives the first piece of access `i`, and in `left` the number of bytes that lie in later lines. */
KERNEL Piece first_piece(Turn turn, size_t i, size_t *left) {
    Accesses accesses = {turn.records, NULL, true};
    uint64_t address = address_at(accesses, i);
    size_t offset = address % LINE_BYTES, size = max_size(size_at(accesses, i), 1);
    size_t inside = min_size(size, LINE_BYTES - offset);
    *left = size - inside;
    return (Piece){address, UINT64_MAX >> (LINE_BYTES - inside) << offset, turn.records[i] >> PACKED_WRITE_BIT};
}

KERNEL Piece next_piece(Piece piece, size_t *left) {
    size_t inside = min_size(*left, LINE_BYTES);
    *left -= inside;
    return (Piece){(piece.address | (LINE_BYTES - 1)) + 1, UINT64_MAX >> (LINE_BYTES - inside), piece.is_write};
}

/* A line's number plus one, so that 0 can stand for no line. */
static inline uint64_t tag_of(uint64_t address) { return (address >> LINE_BITS) + 1; }

#endif
