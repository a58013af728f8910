/* Every access is written to both lists, and only the right one advances. */
#include "sift.h"

typedef struct {
    size_t done, far_count;
} Progress;

#ifdef __x86_64__
#include <immintrin.h>

enum { LANES = 4, LANE_BYTES = 4, ALL_LANES = (1 << LANES) - 1 };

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

AVX2 static Progress sift_vectors(const uint32_t *times, size_t count, uint32_t now, uint32_t *near,
                                  uint32_t *far) {
    const __m128i start = _mm_set1_epi32((int)now), step = _mm_set1_epi32(LANES << NEAR_INDEX_SHIFT);
    __m128i offset = _mm_sub_epi32(_mm_slli_epi32(_mm_setr_epi32(0, 1, 2, 3), NEAR_INDEX_SHIFT), start);
    size_t done = count / LANES * LANES, near_count = 0;
    for (size_t i = 0; i < done; i += LANES) {
        __m128i last = _mm_loadu_si128((const __m128i *)(times + i));
        size_t is_near = (unsigned)_mm_movemask_ps((__m128)_mm_cmpeq_epi32(_mm_max_epu32(last, start), last));
        store_lanes(near + near_count, _mm_add_epi32(last, offset), is_near);
        store_lanes(far + (i - near_count), last, is_near ^ ALL_LANES);
        near_count += (size_t)__builtin_popcountll(is_near);
        offset = _mm_add_epi32(offset, step);
    }
    return (Progress){done, done - near_count};
}
#else
#define sift_vectors(...) ((Progress){0})
#endif

size_t sift(const uint32_t *times, size_t count, uint32_t now, uint32_t *near, uint32_t *far, bool avx2) {
    Progress progress = avx2 ? sift_vectors(times, count, now, near, far) : (Progress){0};
    size_t far_count = progress.far_count;
    for (size_t i = progress.done; i < count; i++) {
        uint32_t time = times[i];
        near[i - far_count] = ((uint32_t)i << NEAR_INDEX_SHIFT) + (time - now);
        far[far_count] = time;
        far_count += time < now;
    }
    return far_count;
}
