#include "attribution.h"

/* A block of lines. One that repeats the line before it has distance 0 and changes no cache, so only the
 * others, the moves, go to the engine. */
typedef struct {
    uint32_t sources[BLOCK]; /* of each line: the record that touched it */
    uint64_t moves[BLOCK];
    uint16_t places[BLOCK]; /* of each move, among the lines */
    size_t count, move_count;
} Touched;

/* What became of a block of lines. */
typedef struct {
    size_t count, miss_count;
    uint8_t lengths[BLOCK]; /* the bit length of each distance, or FIRST_ACCESS_LENGTH */
    uint16_t misses[BLOCK]; /* the lines that a set-associative cache lacked */
    bool conflicts[BLOCK];  /* for each of `misses`: a fully associative cache had it */
} Outcomes;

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
    memset(outcomes->lengths, 0, outcomes->count = touched->count);
    UNROLLED for (size_t m = 0; m < move_count; m++) {
        uint64_t distance = distances[m];
        if (LIKELY(distance != UINT64_MAX)) counts[distance]++;
        outcomes->lengths[touched->places[m]] = (uint8_t)min_size(bit_length(distance), FIRST_ACCESS_LENGTH);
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

/* Credits line i of the block to the origin of record `sources[i]`. */
static Status credit(Ledger *ledger, const Outcomes *outcomes, Origins origins, const uint32_t *sources) {
    size_t starts[BLOCK], count = outcomes->count;
    for (size_t i = 0; i < count; i++) {
        starts[i] = ledger_start(ledger, key_at(origins, sources[i]));
        if (UNLIKELY(!starts[i])) return STATUS_NO_MEMORY;
    }
    uint64_t *rows = ledger->rows.data;
    UNROLLED for (size_t i = 0; i < count; i++) rows[starts[i] + COLUMN_LENGTHS + outcomes->lengths[i]]++;
    for (size_t m = 0; m < outcomes->miss_count; m++) {
        uint64_t *row = rows + starts[outcomes->misses[m]];
        row[COLUMN_MISSES]++;
        row[COLUMN_CONFLICTS] += outcomes->conflicts[m];
    }
    return STATUS_OK;
}

Status attribute(Lines *lines, Ledger *ledger, Level level, const loose_u64 *records, Origins origins,
                 size_t count) {
    Touched touched;
    Outcomes outcomes;
    Status status = lines_flush(lines);
    for (Cursor at = {0}; at.record < count && !status;) {
        at = gather((Accesses){records, NULL, true}, count, lines->line_bits, at, &touched);
        status = measure(lines, level, &touched, &outcomes);
        if (!status) status = credit(ledger, &outcomes, origins, touched.sources);
    }
    return status;
}
