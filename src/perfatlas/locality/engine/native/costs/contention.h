/* Counts how often a line would move between cores, if the threads ran at the same time.
 *
 * A tracer hands over accesses in turns, within which a line would never move. So each turn is held against
 * the latest turns of the other threads, as if their accesses alternated. An access takes the line from the
 * thread that last visited it if one of the two writes, and each access of that visit can be answered so
 * once. Only a visit's first access and first write count, and those that repeat its bytes: a walk through a
 * line is over before another core can ask for it. */
#ifndef PERFATLAS_CONTENTION_H
#define PERFATLAS_CONTENTION_H

#include "counters.h"

/* What a thread did to a line in one turn. The counts are of the accesses that have not been answered. */
typedef struct {
    uint64_t turn, touched_bytes, written_bytes;
    uint32_t thread, reads, writes;
} Visit;

typedef struct {
    uint64_t tag;
    Visit latest, rival; /* the rival is the last visit of another thread than the latest's */
} VisitedLine;

typedef struct {
    VisitedLine *lines; /* 2^bits, open addressing, at most half full */
    unsigned bits;
    size_t line_count;
    uint64_t turn_count;
    Region latest_turns; /* uint64_t by thread; 0 once it has ended */
} Contention;

/* Adds to FALSE_SHARING and TRUE_SHARING in the thread's ledger. False if memory runs out. */
bool contention_run(Contention *contention, uint32_t thread, Turn turn, Ledger *ledger);

/* Takes the thread's last turn out of the contest. */
void contention_forget(Contention *contention, uint32_t thread);

void contention_free(Contention *contention);

#endif
