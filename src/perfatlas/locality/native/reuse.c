/* An access is near if its key was last used in the same block, and far otherwise. Neither kind's distance
 * depends on the other's, so each has a loop of its own:
 *
 *   near: the accesses in between, less those whose key was used again in between;
 *   far:  the live times of earlier blocks after the key's last one, plus the far accesses before it in
 *         this block, for each of them brought one distinct key. */
#include "reuse.h"

enum { PREFETCH_AHEAD = 12, MIN_MEAN_RUN = 4 };
static const uint32_t FIRST_ACCESS = UINT32_MAX;

typedef struct {
    uint32_t near[BLOCK];      /* the access's index << 16 | the index of its key's last access */
    uint32_t far[BLOCK];       /* the key's last time; later the distance */
    uint32_t distance[BLOCK];  /* of the far accesses that are not first ones */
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

/* Takes `time` out of its word's `bits`, and returns the live times after it in that word. */
KERNEL uint32_t retire(uint64_t *bits, uint32_t time) {
    *bits ^= (uint64_t)1 << time % WORD;
    return (uint32_t)__builtin_popcountll(*bits >> time % WORD);
}

/* Each of the next two replaces the far accesses' last times by their distances, counts those if there are
 * `counts`, and returns the number of first accesses. The timeline is a copy, which no store can alias. */

/* For accesses that mostly stay in one word of the timeline, as in a sweep. The tree above the word is
 * read when a run starts, and hears of the whole run when it ends. */
KERNEL size_t measure_far_runs(const Timeline timeline, Split *split, uint32_t *counts) {
    size_t count = split->far_count, first_accesses = 0;
    for (size_t f = 0; f < count;) {
        uint32_t time = split->far[f];
        if (!time) {
            split->far[f++] = FIRST_ACCESS;
            first_accesses++;
            continue;
        }
        size_t word = time / WORD, run_start = f;
        uint64_t bits = timeline.bits[word];
        uint32_t after = timeline_after(&timeline, word);
        do {
            uint32_t distance = after + (uint32_t)f + retire(&bits, time);
            if (counts) counts[distance]++;
            else split->far[f] = distance;
        } while (++f < count && (time = split->far[f]) / WORD == word);
        timeline.bits[word] = bits;
        timeline_adjust(&timeline, word, 0, -(int32_t)(f - run_start));
    }
    return first_accesses;
}

/* For any accesses. First accesses are set aside beforehand and distances are counted afterwards, so that
 * the main loop has no branch, and the cache misses of the counting overlap. */
KERNEL size_t measure_far_each(Timeline timeline, unsigned wide_levels, Split *split, uint32_t *counts) {
    uint16_t reused[BLOCK + PREFETCH_AHEAD];
    size_t count = 0, far_count = split->far_count;
    timeline.wide_levels = wide_levels; /* a constant, where the caller can say so, unrolls the levels */
    for (size_t f = 0; f < far_count; f++) {
        reused[count] = (uint16_t)f;
        count += split->far[f] != 0;
    }
    memset(reused + count, 0, PREFETCH_AHEAD * sizeof *reused);
    for (size_t r = 0; r < count; r++) {
        size_t ahead = split->far[reused[r + PREFETCH_AHEAD]] / WORD;
        __builtin_prefetch(&timeline.bits[ahead], 1);
        __builtin_prefetch(&timeline.narrow[0][ahead], 1);
        uint32_t f = reused[r], time = split->far[f];
        size_t word = time / WORD;
        split->distance[r] = f + timeline_after(&timeline, word) + retire(&timeline.bits[word], time);
        timeline_adjust(&timeline, word, 0, -1);
    }
    if (counts) {
        for (size_t r = 0; r < count; r++) counts[split->distance[r]]++;
    } else {
        for (size_t f = 0; f < far_count; f++) split->far[f] = FIRST_ACCESS;
        for (size_t r = 0; r < count; r++) split->far[reused[r]] = split->distance[r];
    }
    return far_count - count;
}

KERNEL size_t measure_far(const Timeline *timeline, Split *split, uint32_t *counts) {
    uint32_t runs = 0;
    for (size_t f = 1; f < split->far_count; f++) runs += (split->far[f] ^ split->far[f - 1]) >= WORD;
    if (runs * MIN_MEAN_RUN <= split->far_count) return measure_far_runs(*timeline, split, counts);
    if (timeline->wide_levels == 2) return measure_far_each(*timeline, 2, split, counts);
    if (timeline->wide_levels == 3) return measure_far_each(*timeline, 3, split, counts);
    return measure_far_each(*timeline, timeline->wide_levels, split, counts);
}

KERNEL void measure_block(Reuse *reuse, uint32_t *const *last, size_t count, uint32_t *counts,
                          loose_u64 *distances) {
    Split split;
    uint64_t live[FAN];
    fill_block(live, count);
    split_block(last, count, reuse->timeline.now, &split, distances != NULL);
    reuse->distinct += measure_far(&reuse->timeline, &split, counts);
    measure_near(&split, live, counts, distances);
    for (size_t f = 0; distances && f < split.far_count; f++)
        distances[split.far_index[f]] = split.far[f] == FIRST_ACCESS ? UINT64_MAX : split.far[f];
    timeline_append(&reuse->timeline, live);
}

/* Two calls, so that each is compiled for its kind of output. */
KERNEL void measure(Reuse *reuse, uint32_t *const *last, size_t count, loose_u64 *distances) {
    if (distances) measure_block(reuse, last, count, NULL, distances);
    else if (reuse->tally.low.data) measure_block(reuse, last, count, reuse->tally.low.data, NULL);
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
