#include "ledger.h"

static Status add_row(Ledger *ledger, uint32_t owner) {
    size_t end = (ledger->row_count + 1) * LEDGER_COLUMNS;
    if (owner >= MAX_OWNERS) return STATUS_TOO_MANY_KEYS;
    if (!region_reserve(&ledger->places, ((size_t)owner + 1) * sizeof(uint32_t)) ||
        !region_reserve(&ledger->rows, end * sizeof(uint64_t)))
        return STATUS_NO_MEMORY;
    ((uint64_t *)ledger->rows.data)[end - LEDGER_COLUMNS + COLUMN_OWNER] = owner;
    ((uint32_t *)ledger->places.data)[owner] = (uint32_t)++ledger->row_count;
    return STATUS_OK;
}

Status ledger_add(Ledger *ledger, const Outcomes *outcomes, const loose_u32 *owners, const uint32_t *sources) {
    size_t starts[BLOCK], known = ledger->places.bytes / sizeof(uint32_t), count = outcomes->count;
    const uint32_t *places = ledger->places.data;
    for (size_t i = 0; i < count; i++) {
        uint32_t owner = owners[sources[i]];
        if (UNLIKELY(owner >= known || !places[owner])) {
            Status status = add_row(ledger, owner);
            if (status) return status;
            places = ledger->places.data;
            known = ledger->places.bytes / sizeof(uint32_t);
        }
        starts[i] = (size_t)(places[owner] - 1) * LEDGER_COLUMNS;
    }
    uint64_t *rows = ledger->rows.data;
    UNROLLED for (size_t i = 0; i < count; i++) rows[starts[i] + outcomes->columns[i]]++;
    for (size_t m = 0; m < outcomes->miss_count; m++) {
        uint64_t *row = rows + starts[outcomes->misses[m]];
        row[COLUMN_MISSES]++;
        row[COLUMN_CONFLICTS] += outcomes->conflicts[m];
    }
    return STATUS_OK;
}

void ledger_free(Ledger *ledger) {
    region_free(&ledger->places);
    region_free(&ledger->rows);
    ledger->row_count = 0;
}
