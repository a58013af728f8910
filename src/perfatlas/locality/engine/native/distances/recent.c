#include "recent.h"

#ifdef __x86_64__
#include <immintrin.h>

enum { ALL_LANES = (1 << RECENT_LANES) - 1, SKIPPED_BLOCKS = 64 };
/* The levels cost more than they save unless at most one access in this many passes them all. */
enum { WORTHWHILE_SHARE = 3 };

/* By set of lanes that hit: the other lanes, in order. */
static uint8_t missing_lanes[ALL_LANES + 1][RECENT_LANES];

__attribute__((constructor)) static void list_missing_lanes(void) {
    for (unsigned hits = 0; hits <= ALL_LANES; hits++)
        for (unsigned lane = 0, missing = 0; lane < RECENT_LANES; lane++)
            if (!(hits >> lane & 1)) missing_lanes[hits][missing++] = (uint8_t)lane;
}

/* Keeps the accesses that do not want the line that they `found`, and returns their number. */
AVX2 static size_t drop_hits(uint32_t *wanted, uint32_t *found, size_t count) {
    /* The last vector is filled up with hits. */
    memset(wanted + count, 0, sizeof(__m256i));
    memset(found + count, 0, sizeof(__m256i));
    size_t kept = 0;
    _Pragma("GCC unroll 2") for (size_t i = 0; i < count; i += RECENT_LANES) {
        __m256i wants = _mm256_loadu_si256((const __m256i *)(wanted + i));
        __m256i finds = _mm256_loadu_si256((const __m256i *)(found + i));
        size_t hits = (unsigned)_mm256_movemask_ps((__m256)_mm256_cmpeq_epi32(wants, finds));
        __m256i lanes = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)missing_lanes[hits]));
        _mm256_storeu_si256((__m256i *)(wanted + kept), _mm256_permutevar8x32_epi32(wants, lanes));
        _mm256_storeu_si256((__m256i *)(found + kept), _mm256_permutevar8x32_epi32(finds, lanes));
        kept += (size_t)__builtin_popcountll(hits ^ ALL_LANES);
    }
    return kept;
}

KERNEL uint64_t whole_line(const Recent *recent, uint32_t low_half) {
    return (uint64_t)recent->high_halves[low_half >> ZONE_SHIFT] << 32 | low_half;
}

static Status send_passed(Recent *recent, Reuse *reuse) {
    size_t count = recent->passed;
    recent->passed = 0;
    return reuse_exchange(reuse, recent->entering, recent->leaving, count, RECENT_LEVELS);
}

static Status pass_on(Recent *recent, Reuse *reuse, const uint32_t *wanted, const uint32_t *pushed,
                      size_t count) {
    Status status = STATUS_OK;
    for (size_t done = 0, length; done < count && !status; done += length) {
        size_t first = recent->passed;
        length = min_size(count - done, BLOCK - first);
        for (size_t i = 0; i < length; i++) {
            recent->entering[first + i] = whole_line(recent, wanted[done + i]);
            recent->leaving[first + i] = whole_line(recent, pushed[done + i]);
        }
        if ((recent->passed += length) == BLOCK) status = send_passed(recent, reuse);
    }
    return status;
}

/* Takes the waiting accesses through the levels. */
static Status descend(Recent *recent, Reuse *reuse) {
    uint32_t room[RECENT_LEVELS + RECENT_BATCH + RECENT_LANES];
    uint32_t *wanted = recent->wanted, *pushed = room + RECENT_LEVELS;
    size_t batch = recent->waiting, count = batch;
    recent->waiting = 0;
    memcpy(pushed, wanted, count * sizeof *wanted);
    for (uint32_t level = 0; level < RECENT_LEVELS && count; level++) {
        if (level == recent->depth) { /* the first access to come this far leaves its line here */
            Status status = reuse_take(reuse, whole_line(recent, *wanted++), level);
            if (status) return status;
            recent->held[recent->depth++] = *pushed++;
            count--;
        }
        *--pushed = recent->held[level];
        recent->held[level] = pushed[count];
        size_t kept = drop_hits(wanted, pushed, count);
        if (reuse_count(reuse, level, count - kept)) return STATUS_NO_MEMORY;
        count = kept;
    }
    if (batch >= BLOCK && WORTHWHILE_SHARE * count > batch) recent->blocks_to_skip = SKIPPED_BLOCKS;
    return pass_on(recent, reuse, wanted, pushed, count);
}

/* Writes the low halves of `lines` after the waiting ones. False unless `whole_line` gives each back. */
AVX2 static bool halve(Recent *recent, const uint64_t *lines, size_t count) {
    uint32_t *low_halves = recent->wanted + recent->waiting;
    uint64_t differences = 0;
    for (size_t i = 0; i < count; i++) {
        low_halves[i] = (uint32_t)lines[i];
        differences |= lines[i];
    }
    if (!recent->has_high_halves) return !(differences >> 32);
    differences = 0;
    UNROLLED for (size_t i = 0; i < count; i++) differences |= whole_line(recent, low_halves[i]) ^ lines[i];
    return !differences;
}

static void learn_high_halves(Recent *recent, const uint64_t *lines, size_t count) {
    for (size_t i = 0; i < count; i++)
        recent->high_halves[(uint32_t)lines[i] >> ZONE_SHIFT] = (uint32_t)(lines[i] >> 32);
    recent->has_high_halves = true;
}

Status recent_block(Recent *recent, Reuse *reuse, const uint64_t *lines, size_t count) {
    Status status = recent->waiting + count > RECENT_BATCH ? descend(recent, reuse) : STATUS_OK;
    if (status) return status;
    if (reuse->avx2 && !recent->blocks_to_skip && halve(recent, lines, count)) {
        recent->waiting += count;
        return STATUS_OK;
    }
    if ((status = recent_flush(recent, reuse))) return status;
    if (recent->blocks_to_skip) {
        recent->blocks_to_skip--;
    } else if (reuse->avx2) {
        learn_high_halves(recent, lines, count);
        if (!halve(recent, lines, count)) recent->blocks_to_skip = SKIPPED_BLOCKS;
    }
    return reuse_block(reuse, lines, count, NULL);
}

Status recent_flush(Recent *recent, Reuse *reuse) {
    Status status = recent->waiting ? descend(recent, reuse) : STATUS_OK;
    if (!status) status = send_passed(recent, reuse);
    uint64_t lines[RECENT_LEVELS];
    size_t count = 0;
    while (recent->depth) lines[count++] = whole_line(recent, recent->held[--recent->depth]);
    return status ? status : reuse_give_back(reuse, lines, count);
}

#else /* One access at a time, the levels would cost more than they save. */

Status recent_block(Recent *recent, Reuse *reuse, const uint64_t *lines, size_t count) {
    (void)recent;
    return reuse_block(reuse, lines, count, NULL);
}

Status recent_flush(Recent *recent, Reuse *reuse) {
    (void)recent, (void)reuse;
    return STATUS_OK;
}

#endif
