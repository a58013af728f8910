/* Tells which first-level misses a stride prefetcher would have foreseen. It fetches nothing itself. */
#ifndef PERFATLAS_PREFETCHER_H
#define PERFATLAS_PREFETCHER_H

#include "counters.h"

enum {
    LONGEST_PREFETCHED_STRIDE = 2048,
    STREAM_PATIENCE = 64, /* a stream is forgotten after so many other fetches */
    STREAM_TABLE_BITS = 10
};

typedef struct {
    uint64_t tag;
    uint32_t clock;
    int32_t direction; /* 1 or -1 if the line came soon after its lower or upper neighbour, and else 0 */
} RecentFetch;

typedef struct {
    RecentFetch recent[1 << STREAM_TABLE_BITS]; /* by hash of the tag */
} Prefetcher;

typedef struct {
    uint64_t stride; /* the bytes since the instruction's last miss, in either direction */
    bool is_strided; /* the instruction took the same step the time before */
    bool is_hidden;
} Forecast;

static inline const RecentFetch *recent_fetch(const Prefetcher *prefetcher, uint64_t tag, uint32_t clock) {
    const RecentFetch *fetch = &prefetcher->recent[scatter(tag, STREAM_TABLE_BITS)];
    return fetch->tag == tag && clock - fetch->clock <= STREAM_PATIENCE ? fetch : NULL;
}

/* Whether the line is at least the third of a run, upwards or downwards, whichever instructions missed. */
KERNEL bool continues_stream(Prefetcher *prefetcher, uint64_t tag, uint32_t clock) {
    const RecentFetch *lower = recent_fetch(prefetcher, tag - 1, clock);
    const RecentFetch *neighbour = lower ? lower : recent_fetch(prefetcher, tag + 1, clock);
    int32_t direction = lower ? 1 : neighbour ? -1 : 0;
    bool continues = neighbour && neighbour->direction == direction;
    prefetcher->recent[scatter(tag, STREAM_TABLE_BITS)] = (RecentFetch){tag, clock, direction};
    return continues;
}

/* Learns of a miss by the instruction that has this `row`. `clock` counts the thread's fetches. */
KERNEL Forecast prefetcher_observe(Prefetcher *prefetcher, uint64_t *row, uint64_t address, uint32_t clock) {
    uint64_t step = address - row[LAST_ADDRESS], stride = (int64_t)step < 0 ? -step : step;
    bool is_strided = step && step == row[LAST_STRIDE];
    /* A line that is lost between two uses by one instruction was prefetched in vain. */
    bool is_new_line = tag_of(address) != tag_of(row[LAST_ADDRESS]);
    bool is_streamed = continues_stream(prefetcher, tag_of(address), clock);
    row[LAST_ADDRESS] = address;
    row[LAST_STRIDE] = step;
    bool is_foreseen = is_streamed || (is_strided && stride <= LONGEST_PREFETCHED_STRIDE);
    return (Forecast){stride, is_strided, is_new_line && is_foreseen};
}

#endif
