/* The textbook engine, as a baseline for reuse.py: a hash table of last-access times, and a Fenwick tree
 * over all times (Bennett and Kruskal's method). It is written plainly, but with no needless cost. */
#include <stdint.h>
#include <stdlib.h>

typedef struct {
    uint64_t key;
    uint32_t time; /* from 1; 0 marks an empty slot */
} Slot;

static Slot *find(Slot *slots, unsigned bits, uint64_t key) {
    size_t at = key * 0x9E3779B97F4A7C15u >> (64 - bits);
    while (slots[at].time && slots[at].key != key) at = (at + 1) & (((size_t)1 << bits) - 1);
    return &slots[at];
}

static Slot *doubled(Slot *slots, unsigned bits) {
    Slot *grown = calloc((size_t)2 << bits, sizeof *grown);
    if (!grown) abort();
    for (size_t i = 0; i < (size_t)1 << bits; i++)
        if (slots[i].time) *find(grown, bits + 1, slots[i].key) = slots[i];
    free(slots);
    return grown;
}

static void add(int32_t *tree, size_t size, size_t time, int32_t change) {
    for (; time <= size; time += time & -time) tree[time] += change;
}

static int32_t up_to(const int32_t *tree, size_t time) {
    int32_t sum = 0;
    for (; time; time -= time & -time) sum += tree[time];
    return sum;
}

/* Counts each distance in `counts`, which has `length` zeros, and returns the number of distinct keys. */
size_t histogram(const uint64_t *keys, size_t length, int64_t *counts) {
    unsigned bits = 10;
    size_t distinct = 0;
    Slot *slots = calloc((size_t)1 << bits, sizeof *slots);
    int32_t *tree = calloc(length + 1, sizeof *tree);
    if (!slots || !tree) abort();
    for (size_t time = 1; time <= length; time++) {
        Slot *slot = find(slots, bits, keys[time - 1]);
        if (slot->time) {
            counts[distinct - (size_t)up_to(tree, slot->time)]++;
            add(tree, length, slot->time, -1);
        } else {
            distinct++;
        }
        *slot = (Slot){keys[time - 1], (uint32_t)time};
        add(tree, length, time, 1);
        if (2 * distinct > (size_t)1 << bits) slots = doubled(slots, bits++);
    }
    free(slots);
    free(tree);
    return distinct;
}
