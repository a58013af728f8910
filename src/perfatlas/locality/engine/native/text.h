/* Parses the text trace formats, which formats/text.py describes. */
#ifndef PERFATLAS_TEXT_H
#define PERFATLAS_TEXT_H

#include "common.h"

typedef enum {
    SYNTAX_PIN,
    SYNTAX_PIN_SIZED,
    SYNTAX_PIN_THREADED,
    SYNTAX_LACKEY,
    SYNTAX_DINERO,
    SYNTAX_DINERO_COMMENTED,
    SYNTAX_MEMTRACE,
    SYNTAX_COLUMNS,
    SYNTAX_COUNT
} Syntax;

/* No line yields an access in fewer bytes than this: a digit and a line feed. */
enum { MIN_BYTES_PER_ACCESS = 2, TEXT_PADDING = 8, MAX_COLUMNS = 256 };

/* An operation stands for 0, 1 or 2 accesses, or else is one of these. */
enum { OPERATION_SKIPPED = 3, OPERATION_REFUSED = 4 };

/* The lines of SYNTAX_COLUMNS. `roles` has a letter for each column:
 *   x, d  the address, hexadecimal or decimal     k  a key of any text, which is hashed
 *   z, s  the size, hexadecimal or decimal        o  the operation
 *   w     a second decimal address, if it is there  t  the thread
 *   -     a column of no use                      *  any more of those */
typedef struct {
    const char *roles;
    int separator;               /* a blank stands for any run of blanks, commas, colons and semicolons */
    const loose_u64 *operations; /* a word's first seven bytes in lower case, and then what it stands for */
    size_t operation_count;
    int other_operations;
} Fields;

typedef struct {
    loose_u64 *addresses; /* all with room for length / MIN_BYTES_PER_ACCESS */
    loose_u32 *sizes;
    loose_u64 *threads; /* written only by a syntax that can name them */
    size_t accesses, lines, bytes; /* taken so far */
    size_t records;                /* lines that are accesses or instruction fetches */
    size_t skipped;                /* lines that a tool's user added */
    size_t records_at_end;         /* `records` at the last line that may close a trace, or SIZE_MAX */
} Parsed;

/* `text` must end with a line feed, which stops every scan, and TEXT_PADDING more bytes must be readable.
 * Parsing ends before the first garbled line. */
void parse_text(Syntax syntax, const Fields *fields, const uint8_t *text, size_t length, Parsed *parsed);

#endif
