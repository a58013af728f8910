/* What every file of the engine shares. */
#ifndef PERFATLAS_COMMON_H
#define PERFATLAS_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Accesses are handled a block at a time, in several short loops rather than one long one: each loop has
 * few unpredictable branches, and prefetches for the next. A loop that updates a table also never stores to
 * an address that it has only just computed, since its next read of the table would wait for that address. */
enum { BLOCK_BITS = 10, BLOCK = 1 << BLOCK_BITS };

typedef enum { STATUS_OK, STATUS_NO_MEMORY, STATUS_TOO_MANY_KEYS } Status;

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNROLLED _Pragma("GCC unroll 4")
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* A kernel is written once and inlined into two callers, of which one is compiled for AVX2. */
#define KERNEL static inline __attribute__((always_inline))
#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2,popcnt,bmi,bmi2,lzcnt")))
static inline bool cpu_has_avx2(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
}
#else
#define AVX2
static inline bool cpu_has_avx2(void) { return false; }
#endif

/* Buffers that come from Python need not be aligned. */
typedef uint64_t loose_u64 __attribute__((aligned(1), may_alias));
typedef uint32_t loose_u32 __attribute__((aligned(1), may_alias));

/* Of numbers below 2^63. UINT64_MAX gives 63. */
static inline size_t bit_length(uint64_t number) { return (size_t)(63 - __builtin_clzll(2 * number + 1)); }

static inline size_t min_size(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t max_size(size_t a, size_t b) { return a > b ? a : b; }

#endif
