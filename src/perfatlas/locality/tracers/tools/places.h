/* Where an access arises and whose data it touches: numbered sites and owners, and the entries to watch.
 * A tool knows addresses only. The reader knows the symbols, and is asked once about each range of code. */
#ifndef PERFATLAS_PLACES_H
#define PERFATLAS_PLACES_H

#include "sender.h"

/* The tool supplies these. New memory is zero, and aligned to 16 bytes. */
static void *allocate(u64 bytes);
static void deallocate(void *start, u64 bytes);

/* ---- Numbered rows of words ---- */

typedef struct {
    u16 frame_kind, width;
    u32 count, capacity, sent;
    u64 *rows;
    u32 *index; /* open addressing over twice `capacity`; holds a row's number plus one */
} Table;

enum { FIRST_CAPACITY = 1024 };
static const u64 GOLDEN_RATIO = 0x9e3779b97f4a7c15;

static Table sites = {FRAME_SITES, SITE_WORDS}, owners = {FRAME_OWNERS, OWNER_WORDS};

static u64 *row_of(const Table *table, u64 number) { return table->rows + number * table->width; }

static u32 *index_entry(const Table *table, const u64 *row) {
    u64 hash = 0;
    for (int word = 0; word < table->width; word++) hash = (hash + row[word]) * GOLDEN_RATIO;
    for (hash >>= 32;; hash++) {
        u32 *entry = &table->index[hash & (2 * table->capacity - 1)];
        int same = 0;
        while (*entry && same < table->width && row_of(table, *entry - 1)[same] == row[same]) same++;
        if (!*entry || same == table->width) return entry;
    }
}

static void grow_table(Table *table) {
    Table old = *table;
    table->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
    table->rows = allocate(sizeof(u64) * table->width * table->capacity);
    table->index = allocate(sizeof(u32) * 2 * table->capacity);
    if (!old.capacity) return;
    for (u64 word = 0; word < (u64)old.count * old.width; word++) table->rows[word] = old.rows[word];
    for (u32 number = 0; number < old.count; number++)
        *index_entry(table, row_of(table, number)) = number + 1;
    deallocate(old.rows, sizeof(u64) * old.width * old.capacity);
    deallocate(old.index, sizeof(u32) * 2 * old.capacity);
}

static u32 number_of(Table *table, const u64 *row) {
    if (table->count == table->capacity) grow_table(table);
    u32 *entry = index_entry(table, row);
    if (!*entry) {
        for (int word = 0; word < table->width; word++) row_of(table, table->count)[word] = row[word];
        *entry = ++table->count;
    }
    return *entry - 1;
}

static void send_new_rows(Table *table) {
    u32 row_bytes = table->width * sizeof(u64), most = MAX_PAYLOAD_BYTES / row_bytes;
    while (table->sent < table->count) {
        u32 rows = table->count - table->sent < most ? table->count - table->sent : most;
        Frame frame = {.kind = table->frame_kind, .count = rows * row_bytes};
        send_frame(&frame, row_of(table, table->sent));
        table->sent += rows;
    }
}

static void send_new_places(void) {
    send_new_rows(&sites);
    send_new_rows(&owners);
}

/* ---- The owner of each address ----
 *
 * Memory belongs to whoever got it last, so freeing needs no watching. A page is cut into 2^depth equal
 * pieces, no finer than its owners need. Its entry holds the depth in the low bits, and above them the one
 * owner at depth 0, or else the address of its pieces' owners. */

enum { PAGE_BITS = 12, LEAF_BITS = 18, DEPTH_BITS = 4, DEPTH_MASK = (1 << DEPTH_BITS) - 1 };
enum { PAGE_BYTES = 1 << PAGE_BITS, LEAF_PAGES = 1 << LEAF_BITS, LEAST_DEPTH = 2 };
static const u64 ADDRESS_MASK = (1UL << ADDRESS_BITS) - 1;
/* More than this is address space that a runtime reserves, and no allocation. */
static const u64 LARGEST_OWNED_BYTES = 1UL << 37;

static u64 *leaves[1 << (ADDRESS_BITS - LEAF_BITS - PAGE_BITS)];

static u32 *pieces_of(u64 page) { return (u32 *)(page & ~(u64)DEPTH_MASK); }

static u32 owner_in_page(u64 page, u64 offset) {
    u32 depth = page & DEPTH_MASK;
    return depth ? pieces_of(page)[offset >> (PAGE_BITS - depth)] : page >> DEPTH_BITS;
}

static u32 owner_at(u64 address) {
    const u64 *leaf = leaves[address >> (LEAF_BITS + PAGE_BITS)];
    return leaf ? owner_in_page(leaf[(address >> PAGE_BITS) % LEAF_PAGES], address % PAGE_BYTES) : 0;
}

static void replace_page(u64 *page, u64 entry) {
    if (*page & DEPTH_MASK) deallocate(pieces_of(*page), sizeof(u32) << (*page & DEPTH_MASK));
    *page = entry;
}

static void own_part_of_page(u64 *page, u64 from, u64 to, u32 owner) {
    u32 depth = PAGE_BITS - __builtin_ctzl(from | to | PAGE_BYTES >> LEAST_DEPTH);
    if (depth > (*page & DEPTH_MASK)) {
        u32 *pieces = allocate(sizeof(u32) << depth);
        for (u64 piece = 0; piece < 1UL << depth; piece++)
            pieces[piece] = owner_in_page(*page, piece << (PAGE_BITS - depth));
        replace_page(page, (u64)pieces | depth);
    }
    u32 shift = PAGE_BITS - (*page & DEPTH_MASK);
    for (u64 piece = from >> shift; piece < to >> shift; piece++) pieces_of(*page)[piece] = owner;
}

static void own(u64 start, u64 bytes, u32 owner) {
    if (bytes > LARGEST_OWNED_BYTES || start > ADDRESS_MASK - bytes) return;
    for (u64 end = start + bytes, next; start < end; start = next) {
        u64 **leaf = &leaves[start >> (LEAF_BITS + PAGE_BITS)], base = start - start % PAGE_BYTES;
        if (!*leaf) *leaf = allocate(LEAF_PAGES * sizeof(u64));
        u64 *page = &(*leaf)[(start >> PAGE_BITS) % LEAF_PAGES];
        next = end < base + PAGE_BYTES ? end : base + PAGE_BYTES;
        if (next - start == PAGE_BYTES) replace_page(page, (u64)owner << DEPTH_BITS);
        else own_part_of_page(page, start - base, next - base, owner);
    }
}

static u32 plain_owner(u64 kind, u64 code, u64 variable) {
    u64 row[OWNER_WORDS];
    for (int word = 0; word < OWNER_WORDS; word++)
        row[word] = word == 0 ? kind : word == 1 ? code : word == 2 ? variable : 0;
    return number_of(&owners, row);
}

/* ---- What the reader has said about code ---- */

typedef struct {
    u64 start, end, serial;
    Answer *probes;
    u32 probe_count;
} Code;

enum { MOST_CODE_RANGES = 1 << 14, ANSWERS_PER_READ = 128 };
static Code known_code[MOST_CODE_RANGES];
static u64 known_count, code_serial;

static int watches_calls(void) { return settings.function || settings.owners; }

static void read_answers(Code *code, u64 asked, int file) {
    static Answer answers[ANSWERS_PER_READ];
    long bytes;
    while ((bytes = system_call(__NR_read, file, (long)answers, sizeof answers, 0)) > 0)
        for (const Answer *answer = answers; answer < answers + bytes / sizeof *answer; answer++) {
            u32 kind = answer->kind, probes = answer->kind >> 32;
            if (kind == ANSWER_CODE) {
                *code = (Code){answer->address, answer->address + answer->bytes, code_serial++};
                if (probes) code->probes = allocate(probes * sizeof *answer);
            } else if (kind == ANSWER_GLOBAL) {
                own(answer->address, answer->bytes, plain_owner(OWNER_GLOBAL, asked, answer->address));
            } else if (kind == ANSWER_STATICS) {
                own(answer->address, answer->bytes, plain_owner(OWNER_STATICS, asked, 0));
            } else {
                code->probes[code->probe_count++] = *answer;
            }
        }
}

static const Code *code_at(u64 address) {
    for (u64 index = known_count; index--;)
        if (known_code[index].start <= address && address < known_code[index].end) return &known_code[index];
    send_new_places(); /* while the reader's view of our memory is still the one that they belong to */
    send_event(FRAME_CODE, 0, address, 0);
    await_reader(sender.frames_sent, sender.pipe);
    Code *code = &known_code[known_count < MOST_CODE_RANGES ? known_count++ : known_count - 1];
    int file = open_or_give_up(path_of(1, ".answer"), OPEN_READ);
    read_answers(code, address, file);
    close_file(file);
    send_new_places();
    return code;
}

/* Call it when memory is unmapped, since other code may be loaded there. */
static void forget_code(u64 start, u64 bytes) {
    for (u64 index = known_count; index--;)
        if (known_code[index].start < start + bytes && start < known_code[index].end)
            known_code[index] = known_code[--known_count];
}

static u32 site_at(u64 address) {
    u64 row[SITE_WORDS] = {address, code_at(address)->serial};
    return number_of(&sites, row);
}

/* The PROBE_ flags of the function that begins at `address`. */
static u64 probes_at(u64 address) {
    const Code *code = watches_calls() ? code_at(address) : 0;
    u64 flags = 0;
    for (u32 index = 0; code && index < code->probe_count; index++)
        if (code->probes[index].address == address) flags |= code->probes[index].kind;
    return flags;
}

#endif
