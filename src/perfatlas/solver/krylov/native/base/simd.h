/* Four doubles at a time, in the compiler's generic vectors: one source serves AVX2, SSE2 and NEON. */
#pragma once

#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))

enum { LANES = 4 };

typedef double Vec __attribute__((vector_size(LANES * sizeof(double))));
typedef double UnalignedVec __attribute__((vector_size(sizeof(Vec)), aligned(sizeof(double)), may_alias));

INLINE Vec load(const double *from) { return *(const UnalignedVec *)from; }
INLINE Vec load_floats(const float *from) { return (Vec){from[0], from[1], from[2], from[3]}; }
INLINE void store(double *to, Vec value) { *(UnalignedVec *)to = value; }
INLINE Vec splat(double value) { return (Vec){value, value, value, value}; }
INLINE double total(Vec value) { return (value[0] + value[2]) + (value[1] + value[3]); }

/* `splat` for inner loops. Inlined into an AVX2 kernel, GCC makes that one three instructions, and this one load. */
INLINE Vec broadcast(double value)
{
#ifdef __clang__
    return splat(value);
#else
    typedef int64_t Lanes __attribute__((vector_size(sizeof(Vec))));
    return __builtin_shuffle((Vec){value}, (Lanes){0});
#endif
}

/* Plain loads: the gather instruction is slower than these on AMD, and on Intel with current microcode. */
INLINE Vec gather(const double *x, const int32_t *at) { return (Vec){x[at[0]], x[at[1]], x[at[2]], x[at[3]]}; }
