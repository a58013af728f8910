/* The counted function: where it begins, and when its count is in doubt. Callers hold their tool's lock. */
#ifndef PERFATLAS_FUNCTION_H
#define PERFATLAS_FUNCTION_H

#include "stacks.h"

/* A function like memcpy is chosen when the program is loaded: its symbol names a resolver, which returns
 * the code that suits the processor. These are the entries that resolvers have returned. */
enum { MOST_CHOSEN_ENTRIES = 1024 };
static struct {
    u64 address, code_serial;
} chosen_entries[MOST_CHOSEN_ENTRIES];
static u64 chosen_count;

static int is_chosen_entry(u64 address) {
    for (u64 index = 0; index < chosen_count && index < MOST_CHOSEN_ENTRIES; index++)
        if (chosen_entries[index].address == address &&
            chosen_entries[index].code_serial == code_at(address)->serial)
            return 1;
    return 0;
}

/* Returns whether the entry is new. Past the limit, it replaces the oldest. */
static int add_chosen_entry(u64 address) {
    if (!address || is_chosen_entry(address)) return 0;
    u64 index = chosen_count++ % MOST_CHOSEN_ENTRIES;
    chosen_entries[index].address = address;
    chosen_entries[index].code_serial = code_at(address)->serial;
    return 1;
}

/* The PROBE_ flags of the block that begins at `address`. */
static u64 probes_of_block(u64 address) {
    return probes_at(address) | (is_chosen_entry(address) ? PROBE_FUNCTION : 0);
}

static int is_in_function(u64 address) {
    const Code *code = code_at(address);
    for (const Answer *probe = code->probes; probe < code->probes + code->probe_count; probe++)
        if (probe->kind & PROBE_FUNCTION && address - probe->address < probe->bytes) return 1;
    return 0;
}

/* Before the function's own code returns, or jumps to other code. If no call is under way on its stack, one
 * was taken to be over too soon, as when coroutines take turns in the same memory. */
static void check_own_exit(Stacks *stacks, u64 pointer) {
    static long told_process;
    int is_stray = stack_at(stacks, pointer)->call == NEVER && (has_unwound_a_call || open_calls);
    if (!is_stray || told_process == sender.process) return;
    told_process = sender.process;
    send_event(FRAME_DOUBT, 0, DOUBT_LOST_CALL, 0);
}

/* After the last thread has ended. */
static void check_all_returned(void) {
    if (open_calls) send_event(FRAME_DOUBT, 0, DOUBT_SUSPENDED_CALL, 0);
}

#endif
