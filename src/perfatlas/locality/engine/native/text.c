#include "text.h"

#include "lines.h"

enum { MAX_HEX_DIGITS = 16, MAX_SIZE_DIGITS = 5, MIN_WORD_LETTERS = 3, ESCAPE = 27 };

/* A digit's value plus one, so that 0 means "no digit". */
static const uint8_t HEX_DIGIT[256] = {
    ['0'] = 1,  ['1'] = 2,  ['2'] = 3,  ['3'] = 4,  ['4'] = 5,  ['5'] = 6,  ['6'] = 7,  ['7'] = 8,
    ['8'] = 9,  ['9'] = 10, ['a'] = 11, ['b'] = 12, ['c'] = 13, ['d'] = 14, ['e'] = 15, ['f'] = 16,
    ['A'] = 11, ['B'] = 12, ['C'] = 13, ['D'] = 14, ['E'] = 15, ['F'] = 16};

/* Each `take` moves the cursor past what it names and returns true, or returns false. None passes a line
 * feed or looks beyond the padding, so none needs to know where the text ends. */
typedef const uint8_t *Cursor;

typedef struct {
    uint64_t address;
    uint32_t size;
    unsigned accesses; /* 0 for an instruction fetch, 2 for a read and a write */
} Record;

typedef enum { LINE_IGNORED, LINE_CLOSING, LINE_SKIPPED, LINE_GARBLED } Other;

/* Long fields are taken eight bytes at a time. Tests on them are branches, not computed lengths, so that the
 * processor runs ahead through lines that look alike. */
typedef uint8_t Eight __attribute__((vector_size(TEXT_PADDING), aligned(1), may_alias));
typedef uint16_t FourPairs __attribute__((vector_size(TEXT_PADDING)));
typedef uint8_t Four __attribute__((vector_size(TEXT_PADDING / 2)));
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "take_eight_digits needs little-endian lanes");
#define ALL(lanes) ((uint64_t)(lanes) == UINT64_MAX)

KERNEL bool is_blank(uint8_t c) { return c == ' ' || c == '\t' || c == '\r'; }
KERNEL bool is_text(uint8_t c) { return c >= ' ' || is_blank(c) || c == ESCAPE; }
KERNEL bool is_letter(uint8_t c) { return (unsigned)(c | ' ') - 'a' < 26 || c == '_'; }

KERNEL bool take(Cursor *at, char c) { return **at == c && ++*at; }

KERNEL bool take_letter(Cursor *at, char lower_case) { return (**at | ' ') == lower_case && ++*at; }

/* `word` is in lower case, and matches either. */
KERNEL bool take_word(Cursor *at, const char *word) {
    Cursor end = *at;
    for (; *word; word++)
        if (!take(&end, *word) && !(is_letter((uint8_t)*word) && take_letter(&end, *word))) return false;
    *at = end;
    return true;
}

KERNEL bool take_blanks(Cursor *at) {
    if (**at > ' ' || !is_blank(**at)) return false;
    for (++*at; **at <= ' ' && is_blank(**at);) *at += memcmp(*at, "    ", 4) ? 1 : 4;
    return true;
}

KERNEL bool take_comma(Cursor *at) {
    if (!take(at, ',')) return false;
    take_blanks(at);
    return true;
}

KERNEL bool at_line_end(Cursor *at) {
    if (LIKELY(**at == '\n')) return true;
    take_blanks(at);
    return **at == '\n';
}

KERNEL bool has_hex_prefix(Cursor at) { return at[0] == '0' && (at[1] | ' ') == 'x'; }

KERNEL bool take_eight_digits(Cursor *at, uint64_t *value) {
    Eight text = *(const Eight *)*at, letters = (Eight)((Eight)((text | ' ') - 'a') < 6);
    if (!ALL(letters | (Eight)((Eight)(text - '0') < 10))) return false;
    FourPairs digits = (FourPairs)((text & 15) + (letters & 9));
    *value = __builtin_bswap32((uint32_t)__builtin_convertvector(digits << 4 | digits >> 8, Four));
    *at += sizeof text;
    return true;
}

KERNEL bool take_hex(Cursor *at, uint64_t *value) {
    if (has_hex_prefix(*at)) *at += 2;
    Cursor start = *at;
    uint64_t number = 0;
    take_eight_digits(at, &number);
    for (unsigned digit; (digit = HEX_DIGIT[**at]); ++*at) number = number * 16 + digit - 1;
    *value = number;
    return *at > start && *at - start <= MAX_HEX_DIGITS;
}

KERNEL bool take_size(Cursor *at, uint32_t *size) {
    Cursor start = *at;
    for (*size = 0; (unsigned)**at - '0' < 10; ++*at) *size = *size * 10 + (uint32_t)(**at - '0');
    return *at > start && *at - start <= MAX_SIZE_DIGITS && *size <= MAX_ACCESS_BYTES;
}

/* Takes fields that we have no use for. A colon there means that another record ran into this one. */
KERNEL bool take_rest(Cursor *at, bool colons) {
    for (Eight text; text = *(const Eight *)*at, ALL((text >= ' ') & (text != ':'));) *at += sizeof text;
    while (is_text(**at) && (colons || **at != ':')) ++*at;
    return **at == '\n';
}

KERNEL bool take_pin_operation(Cursor *at) {
    return take(at, ':') && take_blanks(at) && (take_letter(at, 'r') || take_letter(at, 'w')) &&
           take_blanks(at);
}

KERNEL bool take_pin(Cursor *at, Record *record, bool sized) {
    uint64_t instruction;
    if (!take_hex(at, &instruction) || !take_pin_operation(at)) return false;
    /* glibc prints a null pointer as (nil). */
    if (!(**at == '(' ? take_word(at, "(nil)") : take_hex(at, &record->address))) return false;
    if (!sized) return at_line_end(at);
    return take_blanks(at) && take_size(at, &record->size) &&
           (take_blanks(at) ? take_rest(at, false) : **at == '\n');
}

KERNEL bool take_lackey(Cursor *at, Record *record) {
    uint8_t kind = **at & ~' ';
    if (kind != 'I' && kind != 'L' && kind != 'S' && kind != 'M') return false;
    record->accesses = (kind != 'I') + (kind == 'M');
    ++*at;
    return take_blanks(at) && take_hex(at, &record->address) && take_comma(at) &&
           take_size(at, &record->size) && at_line_end(at);
}

/* Dinero ignores what follows the address. Unless most of the trace's records have such a field, a number
 * there is refused: that is how two lines that ran together look. */
KERNEL bool take_dinero(Cursor *at, Record *record, bool commented) {
    uint64_t number;
    uint8_t label = **at;
    if (label < '0' || label > '2') return false;
    record->accesses = label != '2';
    ++*at;
    if (!take_blanks(at) || !take_hex(at, &record->address)) return false;
    if (!take_blanks(at) || **at == '\n') return **at == '\n';
    if (!commented && take_hex(at, &number) && at_line_end(at)) return false;
    return take_rest(at, true);
}

KERNEL bool take_memtrace(Cursor *at, Record *record) {
    uint64_t instruction;
    return take_hex(at, &instruction) && take_comma(at) && (take_letter(at, 'r') || take_letter(at, 'w')) &&
           take_comma(at) && take_size(at, &record->size) && take_comma(at) &&
           take_hex(at, &record->address) && at_line_end(at);
}

KERNEL bool take_record(Syntax syntax, Cursor *at, Record *record) {
    if (syntax == SYNTAX_LACKEY) return take_lackey(at, record);
    if (syntax == SYNTAX_MEMTRACE) return take_memtrace(at, record);
    if (syntax == SYNTAX_PIN || syntax == SYNTAX_PIN_SIZED)
        return take_pin(at, record, syntax == SYNTAX_PIN_SIZED);
    return take_dinero(at, record, syntax == SYNTAX_DINERO_COMMENTED);
}

/* Whether a line holds the middle of a Pin record, or starts like one without going on to a word. */
static bool is_broken_pin_record(Cursor line) {
    uint64_t number;
    for (Cursor at = line; *at != '\n'; at++) {
        Cursor rest = at;
        if (take_pin_operation(&rest) && (has_hex_prefix(rest) || (at > line && HEX_DIGIT[at[-1]] &&
                                                                  HEX_DIGIT[*rest])))
            return true;
    }
    if (!has_hex_prefix(line)) return false;
    take_hex(&line, &number);
    take(&line, ':');
    if (!take_blanks(&line)) return true;
    for (int letter = 0; letter < MIN_WORD_LETTERS; letter++)
        if (!is_letter(line[letter])) return true;
    return false;
}

static Other classify_pin(Cursor line) {
    if (is_broken_pin_record(line)) return LINE_GARBLED;
    if (take_word(&line, "#eof")) return LINE_CLOSING;
    return *line == '#' ? LINE_IGNORED : LINE_SKIPPED;
}

static Other classify_lackey(Cursor line) {
    if (take_word(&line, "==")) return LINE_CLOSING;
    bool known = take_word(&line, "--") || take_word(&line, "**") || take_word(&line, "sb ");
    return known ? LINE_IGNORED : LINE_GARBLED;
}

/* Dinero's labels 3 to 5 are escapes, such as a flush. */
static Other classify_dinero(Cursor line) {
    uint64_t address;
    bool escape = take(&line, '3') || take(&line, '4') || take(&line, '5');
    return escape && take_blanks(&line) && take_hex(&line, &address) ? LINE_SKIPPED : LINE_GARBLED;
}

/* Sorts a line that is no record, and moves the cursor from its start to its end. */
static Other classify(Syntax syntax, Cursor *at) {
    Cursor line = *at;
    if (!take_rest(at, true)) return LINE_GARBLED;
    if (*line == '\n') return LINE_IGNORED;
    if (syntax == SYNTAX_PIN || syntax == SYNTAX_PIN_SIZED) return classify_pin(line);
    if (*line == '#') return LINE_IGNORED;
    if (syntax == SYNTAX_LACKEY) return classify_lackey(line);
    if (syntax == SYNTAX_MEMTRACE) return take_word(&line, "format:") ? LINE_IGNORED : LINE_GARBLED;
    return classify_dinero(line);
}

KERNEL void parse_lines(Syntax syntax, Cursor text, size_t length, Parsed *result) {
    Parsed parsed = *result;
    while (parsed.bytes < length) {
        Cursor line = text + parsed.bytes;
        take_blanks(&line);
        Cursor at = line;
        Record record = {.size = 1, .accesses = 1};
        if (LIKELY(take_record(syntax, &at, &record))) {
            /* Written whether or not they count, to spare a branch. A record's bytes have made the room. */
            for (size_t copy = 0; copy < (syntax == SYNTAX_LACKEY ? 2 : 1); copy++) {
                parsed.addresses[parsed.accesses + copy] = record.address;
                parsed.sizes[parsed.accesses + copy] = record.size;
            }
            parsed.accesses += record.accesses;
            parsed.records++;
        } else {
            Other other = classify(syntax, &line);
            if (other == LINE_GARBLED) break;
            if (other == LINE_CLOSING) parsed.records_at_end = parsed.records;
            parsed.skipped += other == LINE_SKIPPED;
            at = line;
        }
        parsed.lines++;
        parsed.bytes = (size_t)(at + 1 - text);
    }
    *result = parsed;
}

void parse_text(Syntax syntax, const uint8_t *text, size_t length, Parsed *parsed) {
    parsed->records_at_end = SIZE_MAX;
    switch (syntax) { /* a loop is compiled for each */
    case SYNTAX_PIN: parse_lines(SYNTAX_PIN, text, length, parsed); break;
    case SYNTAX_PIN_SIZED: parse_lines(SYNTAX_PIN_SIZED, text, length, parsed); break;
    case SYNTAX_LACKEY: parse_lines(SYNTAX_LACKEY, text, length, parsed); break;
    case SYNTAX_DINERO: parse_lines(SYNTAX_DINERO, text, length, parsed); break;
    case SYNTAX_DINERO_COMMENTED: parse_lines(SYNTAX_DINERO_COMMENTED, text, length, parsed); break;
    default: parse_lines(SYNTAX_MEMTRACE, text, length, parsed);
    }
}
