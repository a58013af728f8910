/* Parses the text trace formats, which formats/text.py describes. */
#ifndef PERFATLAS_TEXT_H
#define PERFATLAS_TEXT_H

#include "common.h"

typedef enum {
    SYNTAX_PIN,
    SYNTAX_PIN_SIZED,
    SYNTAX_LACKEY,
    SYNTAX_DINERO,
    SYNTAX_DINERO_COMMENTED,
    SYNTAX_MEMTRACE,
    SYNTAX_COUNT
} Syntax;

/* No line yields an access in fewer bytes than this: " M 0,1" yields two. */
enum { MIN_BYTES_PER_ACCESS = 3, TEXT_PADDING = 8 };

typedef struct {
    loose_u64 *addresses; /* both with room for length / MIN_BYTES_PER_ACCESS */
    loose_u32 *sizes;
    size_t accesses, lines, bytes; /* taken so far */
    size_t records;                /* lines that are accesses or instruction fetches */
    size_t skipped;                /* lines that a tool's user added */
    size_t records_at_end;         /* `records` at the last line that may close a trace, or SIZE_MAX */
} Parsed;

/* `text` must end with a line feed, which stops every scan, and TEXT_PADDING more bytes must be readable.
 * Parsing ends before the first garbled line. */
void parse_text(Syntax syntax, const uint8_t *text, size_t length, Parsed *parsed);

#endif
