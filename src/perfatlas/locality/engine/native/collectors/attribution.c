#include "attribution.h"

/* A block of lines. One that repeats the line before it has distance 0 and changes no cache, so only the
 * others, the moves, go to the engine. */
typedef struct {
    uint32_t sources[BLOCK]; /* of each line: the record that touched it */
    uint64_t moves[BLOCK];
    uint16_t places[BLOCK]; /* of each move, among the lines */
    size_t count, move_count;
} Touched;

static void find_misses(Level level, const Touched *touched, const uint64_t *distances, Outcomes *outcomes) {
    uint8_t missed[BLOCK];
    size_t count = 0;
    level_simulate(level, touched->moves, touched->move_count, missed);
    UNROLLED for (size_t m = 0; m < touched->move_count; m++) {
        outcomes->misses[count] = (uint16_t)m;
        count += missed[m];
    }
    for (size_t miss = 0; miss < count; miss++) {
        outcomes->conflicts[miss] = distances[outcomes->misses[miss]] < level.sets * level.ways;
        outcomes->misses[miss] = touched->places[outcomes->misses[miss]];
    }
    outcomes->miss_count = count;
}

static Status measure(Lines *lines, Level level, const Touched *touched, Outcomes *outcomes) {
    uint64_t distances[BLOCK];
    Reuse *reuse = &lines->reuse;
    Status status = reuse_block(reuse, touched->moves, touched->move_count, distances);
    if (!status) status = reuse_repeats(reuse, touched->count - touched->move_count);
    if (status) return status;
    if (!tally_reserve(&reuse->tally, reuse->distinct, touched->move_count) ||
        (lines->caches.count && !caches_block(&lines->caches, touched->moves, touched->move_count)))
        return STATUS_NO_MEMORY;
    uint32_t *counts = reuse->tally.low.data;
    size_t move_count = touched->move_count;
    memset(outcomes->columns, 0, outcomes->count = touched->count);
    UNROLLED for (size_t m = 0; m < move_count; m++) {
        uint64_t distance = distances[m];
        if (LIKELY(distance != UINT64_MAX)) counts[distance]++;
        outcomes->columns[touched->places[m]] = (uint8_t)min_size(bit_length(distance), COLUMN_FIRST);
    }
    outcomes->miss_count = 0;
    if (level.tags) find_misses(level, touched, distances, outcomes);
    lines->accesses += touched->count;
    return STATUS_OK;
}

/* Where the next block starts: at a record, less the lines of it that the last block took. */
typedef struct {
    size_t record;
    uint64_t lines_taken;
} Cursor;

static Cursor gather(Accesses accesses, size_t count, unsigned bits, Cursor at, Touched *touched) {
    size_t filled = 0, moves = 0;
    uint64_t previous = UINT64_MAX; /* no line of a packed record has this number */
    while (at.record < count && filled < BLOCK) {
        uint64_t address = address_at(accesses, at.record), line = (address >> bits) + at.lines_taken;
        touched->sources[filled] = (uint32_t)at.record;
        touched->moves[moves] = line;
        touched->places[moves] = (uint16_t)filled++;
        moves += line != previous;
        previous = line;
        bool goes_on = bits && address + size_at(accesses, at.record) > (line + 1) << bits;
        if (UNLIKELY(goes_on)) at.lines_taken++;
        else at = (Cursor){at.record + 1, 0};
    }
    touched->count = filled;
    touched->move_count = moves;
    return at;
}

Status attribute(Lines *lines, Ledger ledgers[LEDGERS], Level level, const loose_u64 *records,
                 const loose_u32 *const owners[LEDGERS], size_t count) {
    Touched touched;
    Outcomes outcomes;
    Status status = lines_flush(lines);
    for (Cursor at = {0}; at.record < count && !status;) {
        at = gather((Accesses){records, NULL, true}, count, lines->line_bits, at, &touched);
        status = measure(lines, level, &touched, &outcomes);
        for (size_t ledger = 0; ledger < LEDGERS && !status; ledger++)
            if (owners[ledger])
                status = ledger_add(&ledgers[ledger], &outcomes, owners[ledger], touched.sources);
    }
    return status;
}
