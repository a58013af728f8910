#include "level.h"

/* Moves `tag` to the front of its set, and returns whether it was absent. */
KERNEL bool touch(loose_u64 *set, size_t ways, uint64_t tag) {
    uint64_t moving = tag;
    for (size_t way = 0; way < ways; way++) {
        uint64_t held = set[way];
        set[way] = moving;
        if (held == tag) return false;
        moving = held;
    }
    return true;
}

void level_simulate(Level level, const loose_u64 *lines, size_t count, uint8_t *missed) {
    bool is_power_of_two = !(level.sets & (level.sets - 1));
    for (size_t i = 0; i < count; i++) {
        uint64_t line = lines[i];
        size_t set = is_power_of_two ? line & (level.sets - 1) : line % level.sets;
        missed[i] = touch(level.tags + set * level.ways, level.ways, line + 1);
    }
}
