/* An access is near if its key was last used in the same block, and far otherwise. Neither kind's distance
 * depends on the other's, so each has a loop of its own:
 *
 *   near: the accesses in between, less those whose key was used again in between;
 *   far:  the live times of earlier blocks after the key's last one, plus the far accesses before it in
 *         this block, for each of them brought one distinct key. */
#include "reuse.h"

enum { PREFETCH_AHEAD = 12 };
static const uint32_t FIRST_ACCESS = UINT32_MAX;

typedef struct {
    uint32_t near[BLOCK];      /* the access's index << 16 | the index of its key's last access */
    uint32_t far[BLOCK];       /* the key's last time; later the distance */
    uint16_t far_index[BLOCK]; /* only when distances are written */
    size_t near_count, far_count;
} Split;

/* Stamps each key with its new time, and sorts the accesses into near and far without a branch: each is
 * written to both lists, and only one list advances. */
KERNEL void split_block(uint32_t *const *last, size_t count, uint32_t now, Split *split, bool indexed) {
    size_t far_count = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        uint32_t *value = last[i], time = *value;
        *value = now + (uint32_t)i;
        split->near[i - far_count] = ((uint32_t)i << 16) + (time - now);
        split->far[far_count] = time;
        if (indexed) split->far_index[far_count] = (uint16_t)i;
        far_count += time < now;
    }
    split->far_count = far_count;
    split->near_count = count - far_count;
}

/* Also clears, in `live`, the times that the near accesses supersede. */
KERNEL void measure_near(const Split *split, uint64_t live[FAN], uint32_t *counts, loose_u64 *distances) {
    uint64_t dead[FAN] = {0};
    NarrowNode dead_after = {0};
    uint16_t lanes[FAN];
    for (size_t n = 0, count = split->near_count; n < count; n++) {
        uint32_t index = split->near[n] >> 16, last = split->near[n] % BLOCK, word = last / WORD;
        *(NarrowNode *)lanes = dead_after;
        uint32_t superseded = lanes[word] + (uint32_t)__builtin_popcountll(dead[word] >> last % WORD);
        uint32_t distance = index - last - 1 - superseded;
        dead[word] |= (uint64_t)1 << last % WORD;
        dead_after -= EARLIER_NARROW(word);
        if (distances) distances[index] = distance;
        else counts[distance]++;
    }
    for (size_t word = 0; word < FAN; word++) live[word] &= ~dead[word];
}

/* Replaces each far access's last time by its distance, and returns the number of first accesses.
 * While accesses stay in one word of the timeline, as in any sweep, the tree above it is neither read nor
 * written: it hears of the whole run when the run ends. */
KERNEL size_t measure_far(const Timeline *shared, Split *split, const uint32_t *counts) {
    const Timeline timeline = *shared; /* a copy, which the stores below cannot alias */
    size_t count = split->far_count, first_accesses = 0;
    for (size_t f = 0; f < count;) {
        uint32_t time = split->far[f];
        if (!time) {
            split->far[f++] = FIRST_ACCESS;
            first_accesses++;
            continue;
        }
        size_t ahead = split->far[min_size(f + PREFETCH_AHEAD, count - 1)] / WORD;
        __builtin_prefetch(&timeline.bits[ahead], 1);
        __builtin_prefetch(&timeline.narrow[0][ahead], 1);

        size_t word = time / WORD, run_start = f;
        uint64_t bits = timeline.bits[word];
        uint32_t after = timeline_after(&timeline, word), distance;
        do {
            bits ^= (uint64_t)1 << time % WORD;
            distance = after + (uint32_t)f + (uint32_t)__builtin_popcountll(bits >> time % WORD);
            split->far[f++] = distance;
        } while (f < count && (time = split->far[f]) / WORD == word);
        if (counts) __builtin_prefetch(&counts[distance], 1);
        timeline.bits[word] = bits;
        timeline_adjust(&timeline, word, 0, -(int32_t)(f - run_start));
    }
    return first_accesses;
}

/* A first access adds 0 to the count of distance 0, which spares a branch. */
KERNEL void record_far(const Split *split, uint32_t *counts, loose_u64 *distances) {
    for (size_t f = 0, count = split->far_count; f < count; f++) {
        uint32_t distance = split->far[f], reused = distance != FIRST_ACCESS;
        if (distances) distances[split->far_index[f]] = reused ? distance : UINT64_MAX;
        else counts[distance & -reused] += reused;
    }
}

KERNEL void measure_block(Reuse *reuse, uint32_t *const *last, size_t count, uint32_t *counts,
                          loose_u64 *distances) {
    Split split;
    uint64_t live[FAN];
    fill_block(live, count);
    split_block(last, count, reuse->timeline.now, &split, distances != NULL);
    reuse->distinct += measure_far(&reuse->timeline, &split, counts);
    measure_near(&split, live, counts, distances);
    record_far(&split, counts, distances);
    timeline_append(&reuse->timeline, live);
}

/* Two calls, so that each is compiled for its kind of output. */
KERNEL void measure(Reuse *reuse, uint32_t *const *last, size_t count, loose_u64 *distances) {
    if (distances) measure_block(reuse, last, count, NULL, distances);
    else measure_block(reuse, last, count, reuse->tally.low.data, NULL);
}

static void measure_portable(Reuse *reuse, uint32_t *const *last, size_t count, loose_u64 *distances) {
    measure(reuse, last, count, distances);
}

AVX2 static void measure_avx2(Reuse *reuse, uint32_t *const *last, size_t count, loose_u64 *distances) {
    measure(reuse, last, count, distances);
}

KERNEL void rank_times(uint32_t *times, size_t count, size_t stride, const Timeline *timeline) {
    for (size_t i = 0; i < count; i++) times[i * stride] = timeline_rank(timeline, times[i * stride]);
}

static void rank_portable(uint32_t *times, size_t count, size_t stride, const void *timeline) {
    rank_times(times, count, stride, timeline);
}

AVX2 static void rank_avx2(uint32_t *times, size_t count, size_t stride, const void *timeline) {
    rank_times(times, count, stride, timeline);
}

/* When times run out, the live ones close ranks. Their order, and so every distance, stays as it was. */
static bool renumber(Reuse *reuse) {
    timeline_prepare_ranks(&reuse->timeline);
    keytable_visit(&reuse->last_access, reuse->avx2 ? rank_avx2 : rank_portable, &reuse->timeline);
    return timeline_reset(&reuse->timeline, reuse->distinct);
}

bool reuse_init(Reuse *reuse, size_t free_pages, bool avx2) {
    *reuse = (Reuse){.avx2 = avx2};
    return keytable_init(&reuse->last_access, free_pages) && timeline_reset(&reuse->timeline, 0);
}

Status reuse_block(Reuse *reuse, const loose_u64 *keys, size_t count, loose_u64 *distances) {
    uint32_t *last[BLOCK];
    if (!count) return STATUS_OK;
    if (reuse->timeline.now == reuse->timeline.capacity && !renumber(reuse)) return STATUS_NO_MEMORY;
    if (!distances && !tally_reserve(&reuse->tally, reuse->distinct + count, count)) return STATUS_NO_MEMORY;
    if (!keytable_locate(&reuse->last_access, keys, count, reuse->distinct, last)) return STATUS_NO_MEMORY;
    (reuse->avx2 ? measure_avx2 : measure_portable)(reuse, last, count, distances);
    return reuse->distinct > MAX_KEYS ? STATUS_TOO_MANY_KEYS : STATUS_OK;
}

Status reuse_repeats(Reuse *reuse, size_t count) {
    if (!tally_reserve(&reuse->tally, 1, count)) return STATUS_NO_MEMORY;
    *(uint32_t *)reuse->tally.low.data += (uint32_t)count;
    return STATUS_OK;
}

void reuse_close(Reuse *reuse) {
    keytable_free(&reuse->last_access);
    region_free(&reuse->timeline.memory);
}

void reuse_free(Reuse *reuse) {
    reuse_close(reuse);
    tally_free(&reuse->tally);
}
