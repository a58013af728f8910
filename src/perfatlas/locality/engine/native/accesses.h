/* A batch of accesses, as a tracer packs them or as two arrays. */
#ifndef PERFATLAS_ACCESSES_H
#define PERFATLAS_ACCESSES_H

#include "common.h"

/* A packed record is is_write << PACKED_WRITE_BIT | size << PACKED_ADDRESS_BITS | address. */
enum { PACKED_ADDRESS_BITS = 48, PACKED_WRITE_BIT = 63, MAX_ACCESS_BYTES = UINT16_MAX };
#define PACKED_ADDRESS_MASK (((uint64_t)1 << PACKED_ADDRESS_BITS) - 1)
#define PACKED_SIZE_MASK ((1u << (PACKED_WRITE_BIT - PACKED_ADDRESS_BITS)) - 1)

/* A size of 0 counts as 1, and so does every size if there are neither packed records nor `sizes`. */
typedef struct {
    const loose_u64 *words;
    const loose_u32 *sizes;
    bool packed;
} Accesses;

KERNEL uint64_t address_at(Accesses accesses, size_t i) {
    return accesses.packed ? accesses.words[i] & PACKED_ADDRESS_MASK : accesses.words[i];
}

KERNEL uint32_t size_at(Accesses accesses, size_t i) {
    if (accesses.packed) return (uint32_t)(accesses.words[i] >> PACKED_ADDRESS_BITS) & PACKED_SIZE_MASK;
    return accesses.sizes ? accesses.sizes[i] : 1;
}

/* The last line that an access touches. One that would pass the end of the address space stops there. */
KERNEL uint64_t last_line_at(Accesses accesses, size_t i, unsigned line_bits) {
    uint64_t address = address_at(accesses, i), size = size_at(accesses, i);
    uint64_t end = address + (size && line_bits ? size - 1 : 0);
    return (end < address ? UINT64_MAX : end) >> line_bits;
}

#endif
