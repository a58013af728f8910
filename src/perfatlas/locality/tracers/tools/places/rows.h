/* What the tools and streams/places.py tell each other about sites and owners.
 *
 * A tool knows addresses only. The reader knows the symbols and the source lines. It answers a question in
 * the file ID.answer, and gives each piece of code that it is asked about a number of its own. Rows name
 * code by that number, so they keep their meaning after a library is unloaded, and in a forked child. */
#ifndef PERFATLAS_PLACES_ROWS_H
#define PERFATLAS_PLACES_ROWS_H

#include "../stream.h"

/* A site is an instruction. One of a library is a site of its own for each CALLER, which is the site in the
 * user's code that has called the library, plus one. The words after the key are the tool's own. */
enum { SITE_ADDRESS, SITE_CODE, SITE_CALLER, SITE_KEY_WORDS };
enum { SITE_ROLE = SITE_KEY_WORDS, SITE_LAST_CALLER, SITE_WORDS };

/* An owner is a kind, and then either the number of a file's code and a variable's address, or the calls that
 * led to an allocation: sites plus one, of 32 bits each, innermost first. The last word is the tool's own. */
enum { OWNER_CALLS = 40, OWNER_KEY_WORDS = 1 + OWNER_CALLS / 2 };
enum { OWNER_TALLY = OWNER_KEY_WORDS, OWNER_WORDS };
enum { OWNER_OTHER, OWNER_STACK, OWNER_HEAP, OWNER_GLOBAL, OWNER_STATICS };

/* What an owner has allocated since its last Tally. */
typedef struct {
    u64 owner, blocks, bytes, largest;
} Tally;

typedef struct {
    u64 kind, address, bytes;
} Answer;

/* Every other kind is a set of PROBE_ flags, for the function that begins at `address`. */
enum {
    ANSWER_CODE = 1 << 24, /* first: the range of code; the upper half of `kind` counts its probes */
    ANSWER_NUMBER,         /* the code's number, and in `bytes` its CODE_ flags */
    ANSWER_GLOBAL,         /* a variable */
    ANSWER_STATICS,        /* a file's data, named or not */
    ANSWER_FRAMES,         /* the section .eh_frame */
    ANSWER_FRAME_INDEX,    /* the section .eh_frame_hdr */
    ANSWER_PYTHON,         /* a word of PythonLayout: its index, and in `bytes` its value */
    ANSWER_OWN             /* the number of a site that has a line of the user's */
};

enum {
    CODE_HAS_LINES = 1,  /* some of it may be the user's, so the reader is asked about each site */
    CODE_IS_LIBRARY = 2, /* its calls do not tell allocations apart */
    CODE_IS_LOADER = 4
};

enum {
    PROBE_SIZE_FIRST = 8,   /* an allocator like malloc */
    PROBE_SIZE_SECOND = 16, /* like realloc */
    PROBE_SIZE_THIRD = 32,  /* like mremap */
    PROBE_TIMES_BEFORE = 64, /* the size is that argument times the one before it, as for calloc */
    PROBE_RESULT_FIRST = 128, /* the block is stored where the first argument points */
    PROBE_FILLS = 1 << 13,    /* it clears or copies the block */
    PROBE_PYTHON = 1 << 12,   /* Python's interpreter loop, whose first argument is the thread's state */
    ALLOCATOR_PROBES = PROBE_SIZE_FIRST | PROBE_SIZE_SECOND | PROBE_SIZE_THIRD
};

#endif
