/* Every access is written to both lists, and only the right one advances. */
#include "split_near_far.h"

enum { LANES = 4 };

#ifdef __x86_64__
#include <immintrin.h>

enum { LANE_BYTES = 4, ALL_LANES = (1 << LANES) - 1 };

/* By set of lanes: the shuffle that moves them to the front. */
static _Alignas(16) uint8_t gathering[ALL_LANES + 1][LANES * LANE_BYTES];

__attribute__((constructor)) static void make_shuffles(void) {
    for (unsigned lanes = 0; lanes <= ALL_LANES; lanes++)
        for (unsigned from = 0, to = 0; from < LANES * LANE_BYTES; from++)
            if (lanes >> (from / LANE_BYTES) & 1) gathering[lanes][to++] = (uint8_t)from;
}

AVX2 static inline void store_lanes(uint32_t *to, __m128i values, size_t lanes) {
    _mm_storeu_si128((__m128i *)to, _mm_shuffle_epi8(values, _mm_load_si128((__m128i *)gathering[lanes])));
}

/* `count` is a multiple of LANES. */
AVX2 static NearFar split_vectors(const uint32_t *times, size_t count, uint32_t now, uint32_t skipped_gap,
                                uint32_t *near, uint32_t *far) {
    const __m128i start = _mm_set1_epi32((int)now), skipped = _mm_set1_epi32((int)skipped_gap);
    __m128i index = _mm_setr_epi32(0, 1, 2, 3);
    NearFar counts = {0};
    for (size_t i = 0; i < count; i += LANES) {
        __m128i last = _mm_loadu_si128((const __m128i *)(times + i)), place = _mm_sub_epi32(last, start);
        size_t in_block = (unsigned)_mm_movemask_ps((__m128)_mm_cmpeq_epi32(_mm_max_epu32(last, start), last));
        __m128i is_long = _mm_cmpgt_epi32(_mm_sub_epi32(index, place), skipped);
        size_t is_near = in_block & (unsigned)_mm_movemask_ps((__m128)is_long);
        store_lanes(near + counts.near, _mm_add_epi32(_mm_slli_epi32(index, NEAR_INDEX_SHIFT), place), is_near);
        store_lanes(far + counts.far, last, in_block ^ ALL_LANES);
        counts.near += (size_t)__builtin_popcountll(is_near);
        counts.far += (size_t)__builtin_popcountll(in_block ^ ALL_LANES);
        index = _mm_add_epi32(index, _mm_set1_epi32(LANES));
    }
    return counts;
}
#else
#define split_vectors(...) ((NearFar){0})
#endif

NearFar split_near_far(const uint32_t *times, size_t count, uint32_t now, uint32_t skipped_gap, uint32_t *near,
                       uint32_t *far, bool avx2) {
    size_t done = avx2 ? count / LANES * LANES : 0;
    NearFar counts = done ? split_vectors(times, done, now, skipped_gap, near, far) : (NearFar){0};
    for (uint32_t i = (uint32_t)done; i < count; i++) {
        uint32_t time = times[i];
        near[counts.near] = (i << NEAR_INDEX_SHIFT) + (time - now);
        far[counts.far] = time;
        counts.near += (time >= now) & (now + i - time > skipped_gap);
        counts.far += time < now;
    }
    return counts;
}
