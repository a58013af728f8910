#include "core.h"

#include "evidence.h"

enum {
    HINTS_PER_LINE = 4,
    MOST_HINT_BITS = 16,
    FRESH_FETCHES = 256 /* a line that came longer ago belongs to no running stream */
};
static const Shape TLB_SHAPE = {256, 8};

Core *core_new(const Hierarchy *hierarchy) {
    Core *core = calloc(1, sizeof *core);
    if (!core) return NULL;
    size_t lines = hierarchy->shapes[0].sets * hierarchy->shapes[0].ways;
    size_t hints = (size_t)1 << min_size(bit_length(HINTS_PER_LINE * lines - 1), MOST_HINT_BITS);
    core->hierarchy = hierarchy;
    core->ledger.width = FETCHES + hierarchy->count * FETCH_KINDS;
    core->hint_mask = hints - 1;
    core->stays = calloc(lines, sizeof *core->stays);
    core->hints = malloc(hints * sizeof *core->hints);
    core->past = calloc((size_t)1 << PAST_BITS, sizeof *core->past);
    bool made = core->stays && core->hints && core->past && outer_init(&core->tlb, TLB_SHAPE);
    for (size_t level = 1; made && level < hierarchy->count; level++) {
        if (level >= hierarchy->first_shared) core->levels[level] = hierarchy->shared[level];
        else made = outer_init(&core->levels[level], hierarchy->shapes[level]);
    }
    if (!made) {
        core_free(core);
        return NULL;
    }
    for (size_t hint = 0; hint < hints; hint++) core->hints[hint] = core->stays;
    for (size_t n = 0; n < NEIGHBOURS; n++) core->neighbours[n] = core->stays;
    return core;
}

void core_free(Core *core) {
    if (!core) return;
    for (size_t level = 1; level < core->hierarchy->first_shared; level++) free(core->levels[level].entries);
    free(core->tlb.entries);
    free(core->past);
    free(core->hints);
    free(core->stays);
    ledger_free(&core->ledger);
    free(core);
}

/* The stay of `tag`, or else the least recently used one of its set. */
KERNEL Stay *search_set(const Core *core, uint64_t tag) {
    Shape shape = core->hierarchy->shapes[0];
    Stay *set = core->stays + set_of(shape, tag) * shape.ways, *oldest = set;
    uint64_t oldest_use = UINT64_MAX;
    for (Stay *stay = set; stay < set + shape.ways; stay++) {
        if (stay->tag == tag) return stay;
        oldest = stay->last_use < oldest_use ? stay : oldest;
        oldest_use = stay->last_use < oldest_use ? stay->last_use : oldest_use;
    }
    return oldest;
}

/* The level that has the line, where memory comes after the last. Each level on the way takes it in. */
KERNEL size_t find_source(const Core *core, uint64_t tag) {
    size_t level = 1;
    while (level < core->hierarchy->count && !outer_touch(&core->levels[level], tag)) level++;
    return level;
}

/* Whether the loop also reads a stream. That is how a gather gets its addresses, without waiting for its last
 * miss as a pointer chase must. */
KERNEL bool is_beside_stream(const Core *core) {
    for (size_t n = 0; n < NEIGHBOURS; n++) {
        const Stay *stay = core->neighbours[n];
        if (stay->is_regular && core->clock - stay->clock <= FRESH_FETCHES) return true;
    }
    return false;
}

KERNEL FetchKind kind_of(const Core *core, Piece piece, Forecast forecast) {
    if (forecast.is_hidden) return HIDDEN;
    return forecast.is_strided || piece.is_write || is_beside_stream(core) ? OVERLAPPED : EXPOSED;
}

/* Ends `stay`, and begins the piece's line's in its place. */
KERNEL void fetch(Core *core, Stay *stay, Piece piece, size_t row_start) {
    if (stay->tag) weigh_stay(core, stay);
    *stay = (Stay){.tag = tag_of(piece.address), .row = row_start};
    uint64_t *row = ledger_row(&core->ledger, row_start);
    Forecast forecast = prefetcher_observe(&core->prefetcher, row, piece.address, ++core->clock);
    size_t source = find_source(core, stay->tag);
    row[FETCHES + (source - 1) * FETCH_KINDS + kind_of(core, piece, forecast)]++;
    row[TLB_MISSES] += !outer_touch(&core->tlb, (piece.address >> PAGE_BITS) + 1);
    bool is_far = source > 1 || source == core->hierarchy->count;
    if (forecast.is_hidden || forecast.is_strided) weigh_fetch(core, stay, piece, forecast, is_far);
}

/* A write-back is charged when it becomes due: to the write that soils a line that the last level holds clean. */
KERNEL void soil(Core *core, Stay *stay, size_t row_start) {
    size_t last = core->hierarchy->count - 1;
    ledger_row(&core->ledger, row_start)[WRITE_BACKS] += !last || outer_soil(&core->levels[last], stay->tag);
    stay->is_dirty = true;
}

/* Does all for a piece that its hint does not lead to, or that is the first write to its line. NULL if memory
 * runs out. */
static Stay *settle(Core *core, Stay *hinted, Piece piece, uint64_t key) {
    uint64_t tag = tag_of(piece.address);
    Stay *stay = hinted->tag == tag ? hinted : search_set(core, tag);
    core->hints[tag & core->hint_mask] = stay;
    if (stay->tag == tag && piece.is_write <= stay->is_dirty) return stay;
    size_t row_start = ledger_start(&core->ledger, key);
    if (!row_start) return NULL;
    if (stay->tag != tag) fetch(core, stay, piece, row_start);
    if (piece.is_write) soil(core, stay, row_start);
    return stay;
}

KERNEL bool run(Core *core, Turn turn) {
    Stay *const *hints = core->hints;
    uint64_t hint_mask = core->hint_mask, accesses = core->accesses;
    for (size_t i = 0, left; i < turn.count; i++)
        for (Piece piece = first_piece(turn, i, &left);; piece = next_piece(piece, &left)) {
            uint64_t tag = tag_of(piece.address);
            Stay *stay = hints[tag & hint_mask];
            if (UNLIKELY((stay->tag != tag) | (piece.is_write > stay->is_dirty))) {
                stay = settle(core, stay, piece, key_at(turn.origins, i));
                if (!stay) return false;
            }
            stay->used_bytes |= piece.bytes;
            stay->last_use = ++accesses;
            core->neighbours[accesses % NEIGHBOURS] = stay;
            if (LIKELY(!left)) break;
        }
    core->accesses = accesses;
    return true;
}

bool core_run(Core *core, Turn turn) {
    for (size_t level = 1; level < core->hierarchy->count; level++) core->levels[level].space = turn.space;
    return run(core, turn);
}

void core_finish(Core *core) {
    Shape shape = core->hierarchy->shapes[0];
    for (const Stay *stay = core->stays; stay < core->stays + shape.sets * shape.ways; stay++)
        if (stay->tag) weigh_stay(core, stay);
}
