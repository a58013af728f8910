/* A map from 64-bit keys to 32-bit values, whose memory follows the number of keys however they lie.
 *
 * Keys that lie close together live in pages, which store values alone. A page covers the 512 keys that
 * differ only in bits 3 to 11, so addresses of doubles fill one page of a 4096-key span as fully as
 * consecutive keys fill all eight. Other keys, the strays, live in a hash table.
 *
 * Invariant: a key is among the strays only while its page does not exist. */
#ifndef PERFATLAS_KEYTABLE_H
#define PERFATLAS_KEYTABLE_H

#include "region.h"

typedef struct {
    Region spans; /* open addressing, at most a quarter full */
    unsigned span_bits;
    size_t span_count;

    Region pages; /* page 0 stands for "none" */
    size_t page_count, free_pages;

    Region strays; /* open addressing, at most three quarters full */
    unsigned stray_bits;
    size_t stray_count;
    Region crowding; /* by hash of the page: an upper bound, up to 255, on its keys among the strays */
} KeyTable;

/* `free_pages` pages of 2 KiB are made on first touch, before the keys have shown that they are dense. */
bool keytable_init(KeyTable *table, size_t free_pages);
void keytable_free(KeyTable *table);

/* Finds or adds up to BLOCK keys, and prefetches their values. A new key's value is 0, and the caller sets
 * it to something else. The pointers hold until the next call. `known` is the number of keys so far. */
bool keytable_locate(KeyTable *table, const loose_u64 *keys, size_t count, size_t known, uint32_t **values);

/* Finds up to BLOCK keys that have been located before. Nothing moves, so earlier pointers hold. */
void keytable_find(KeyTable *table, const loose_u64 *keys, size_t count, uint32_t **values);

/* Calls `visit` on runs of values that together cover every key. Values of 0 belong to no key. */
typedef void ValueVisitor(uint32_t *first, size_t count, size_t stride, const void *context);
void keytable_visit(KeyTable *table, ValueVisitor *visit, const void *context);

/* Writes every key and then its value, with the keys in no order. */
void keytable_list(const KeyTable *table, loose_u64 (*pairs)[2]);

#endif
