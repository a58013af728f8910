/* Finds the lines of the user's script that a thread of CPython runs, by reading the interpreter's frames.
 *
 * The reader is asked once about each file, and once about each code object of a file that is the user's.
 * Objects are freed and their addresses used again, so both are known by more than their address. */
#ifndef PERFATLAS_PLACES_SCRIPTS_H
#define PERFATLAS_PLACES_SCRIPTS_H

#include "code.h"

typedef struct {
    u64 state; /* the PyThreadState, or 0 if the thread has run no Python */
    u64 stack; /* the stack pointer of the interpreter's outermost loop */
} Script;

enum { MOST_SCRIPT_FRAMES = 256, TYPE_OFFSET = 8, LENGTH_OFFSET = 16, POINTER_TAGS = 7 };
enum { FILE_KEY_WORDS = 3, FILE_IS_LIBRARY = FILE_KEY_WORDS, FILE_WORDS };
enum { OBJECT_KEY_WORDS = 4, OBJECT_CODE = OBJECT_KEY_WORDS, OBJECT_WORDS };

static Table script_files = {0, FILE_KEY_WORDS, FILE_WORDS};
static Table script_objects = {0, OBJECT_KEY_WORDS, OBJECT_WORDS};

static u64 program_word(u64 address) {
    u64 word = 0;
    return address >= PAGE_BYTES && copy_from_program(&word, address, sizeof word) ? word : 0;
}

static void enter_interpreter(Script *script, u64 stack, u64 state) {
    script->state = state;
    if (stack > script->stack) script->stack = stack;
}

/* Returns the reader's number for a code object plus one, or 0 if it is not the user's. */
static u64 script_code(u64 object) {
    if (program_word(object + TYPE_OFFSET) != python.code_type) return 0;
    u64 name[FILE_KEY_WORDS] = {program_word(object + python.file)};
    /* A string's hash follows its length. */
    if (!copy_from_program(name + 1, name[0] + LENGTH_OFFSET, 2 * sizeof(u64))) return 0;
    u32 file = number_of(&script_files, name);
    if (row_of(&script_files, file)[FILE_IS_LIBRARY]) return 0;
    u64 lines = program_word(object + python.lines);
    u64 key[OBJECT_KEY_WORDS] = {object, file, lines, program_word(lines + LENGTH_OFFSET)};
    u32 number = number_of(&script_objects, key);
    u64 *row = row_of(&script_objects, number);
    if (!row[OBJECT_CODE]) {
        Code code = {0};
        ask(FRAME_SCRIPT, object, &code);
        if (code.flags & CODE_HAS_LINES) row[OBJECT_CODE] = code.serial + 1;
        else row_of(&script_files, file)[FILE_IS_LIBRARY] = 1;
    }
    return row[OBJECT_CODE];
}

/* Puts up to `most` sites plus one into `lines`, innermost first, and returns their count. */
static u32 script_lines(const Script *script, u32 *lines, u32 most) {
    if (!script->state) return 0;
    u64 holder = python.to_current ? program_word(script->state + python.to_current) : script->state;
    u64 frame = program_word(holder + python.current);
    u32 count = 0;
    for (int depth = 0; frame && count < most && depth < MOST_SCRIPT_FRAMES; depth++) {
        u64 code = script_code(program_word(frame + python.code) & ~(u64)POINTER_TAGS);
        u64 key[SITE_KEY_WORDS] = {0, code - 1};
        if (code && copy_from_program(key, frame + python.instruction, python.instruction_bytes))
            lines[count++] = number_of(&sites, key) + 1;
        frame = program_word(frame + python.previous);
    }
    return count;
}

#endif
