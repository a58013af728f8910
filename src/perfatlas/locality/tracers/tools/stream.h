/* The stream that the tracing tools write, and that streams/frames.py reads. All is little-endian.
 *
 * The reader makes a folder with a named pipe, ANNOUNCE_PIPE, and a file of Settings. Each traced process
 * adds a pipe named after its id and a file ID.shared, and writes its id to ANNOUNCE_PIPE. Names reach
 * processes that inherit no descriptor, such as the ranks that a launcher starts.
 *
 * The pipe carries frames. Accesses lie in the slots of the shared file, which both sides map, so they are
 * never copied. The file begins with the number of frames that the reader is done with, which tells a tool
 * that its question has been answered. The number of slots that it is done with follows.
 *
 * A stream opens with FRAME_START. It is whole only if its last frame is FRAME_EXIT or FRAME_EXEC. */
#ifndef PERFATLAS_STREAM_H
#define PERFATLAS_STREAM_H

typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long u64;

#define ANNOUNCE_PIPE "announce"
#define SETTINGS_FILE "settings"
#define UNREACHABLE_MESSAGE \
    "perfatlas: this process cannot reach the profiler. All ranks must run on its node.\n"

enum {
    FRAME_START = 1,      /* `value` is the rank; the program's path follows */
    FRAME_ACCESSES = 2,   /* `count` records of one thread in `slot`, from `value` instructions */
    FRAME_THREAD_END = 3, /* the thread makes no more accesses */
    FRAME_EXEC = 4,       /* the process calls exec; frames go on if that fails */
    FRAME_EXIT = 5,
    FRAME_PULSE = 6, /* the process runs, although nothing is counted */
    FRAME_CODE = 7,  /* asks about the code at `value`; the reader writes Answers to the file ID.answer */
    FRAME_SITES = 8, /* the next sites follow, of SITE_WORDS each */
    FRAME_OWNERS = 9, /* the next owners follow, of OWNER_WORDS each */
    FRAME_THINNED = 11, /* accesses between windows; `window` counts the lines that all touched */
    FRAME_TALLIES = 20, /* Tallies follow */
    FRAME_OWN = 21,     /* asks which sites are the user's, from number `value` on */
    FRAME_SCRIPT = 22,  /* asks about Python's code object at `value` */
    FRAME_DOUBT = 12, /* the count of the function is in doubt; `value` says why */
    FRAME_USE = 10    /* a Use of uses.h: ways in `value`, probes in `window`, time in `clock`; texts follow */
};

enum {
    /* A record is 64 bits: the address, then 15 bits of size in bytes, then a bit that marks a write. */
    ADDRESS_BITS = 48,
    WRITE_FLAG = 1 << 15,
    /* The reader spends as long on a frame as on some thousands of its records. */
    SLOT_RECORDS = 65536,
    SLOTS_IN_FLIGHT = 8,
    CONTROL_BYTES = 4096,
    MAX_PAYLOAD_BYTES = 1 << 16,
    PATH_BYTES = 4096,
    NO_RANK = -1,
    /* The exit status of a process whose reader has gone. */
    UNREACHABLE_STATUS = 125
};

typedef struct {
    u16 kind;
    u16 slot;
    u32 count;  /* the records in the slot, or else the bytes that follow */
    u64 thread; /* numbered from 0 in order of creation, and never reused */
    u64 value;
    u64 clock;  /* the instructions that the process has run in the region, before these accesses */
    u64 window; /* the sample window, from 0 */
} Frame;

typedef struct {
    u64 records[SLOT_RECORDS];
    u32 sites[SLOT_RECORDS];
    u32 owners[SLOT_RECORDS];
} Slot;

/* TraceOptions, as numbers. */
enum { WHOLE_SHARE = 1 << 30 };
typedef struct {
    u64 function, markers, skip;
    u64 share, window, growth, seed; /* a share of 0 means no sampling */
    u64 interval, max_intervals, turn, sites, owners;
    u64 reads; /* whether to report the files and variables that are used */
    u64 chosen, has_avx2; /* for sampling.h */
} Settings;

/* What begins at an address, beside the flags of places/rows.h. */
enum {
    PROBE_FUNCTION = 4,     /* an entry of the function that is counted */
    PROBE_GO = 1 << 8,       /* with PROBE_FUNCTION or PROBE_GOROUTINE_END, in a Go program */
    PROBE_RESOLVER = 1 << 9, /* of the code that returns the counted function's entry */
    PROBE_SWAPCONTEXT = 1 << 10,
    PROBE_GOROUTINE_END = 1 << 11,
    REGION_PROBES = PROBE_FUNCTION | PROBE_GO | PROBE_RESOLVER | PROBE_SWAPCONTEXT | PROBE_GOROUTINE_END
};
enum { DOUBT_LOST_CALL, DOUBT_SUSPENDED_CALL };

/* A marker is a call of close() on one of these, which fails at once where no tracer listens. */
enum { MARKER_BEGIN = -0x70617401, MARKER_END = -0x70617402 };

/* Where Open MPI, PMIx and MPICH's family put a process's rank. */
static const char *const RANK_VARIABLES[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", 0};

#endif
