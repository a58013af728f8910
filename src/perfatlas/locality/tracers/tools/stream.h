/* The stream that both tracing tools write, and that stream.py reads.
 *
 * The reader makes a folder with one named pipe in it, ANNOUNCE_PIPE. Each traced process makes a pipe of its
 * own there, named after its id, and writes that id to ANNOUNCE_PIPE. The reader opens the pipe and removes
 * its name, which lets the process go on. Names reach processes that inherit no descriptor, such as the
 * ranks that a launcher starts.
 *
 * A stream is a sequence of frames: a header, then `bytes` of payload, all little-endian. It opens with
 * FRAME_START. It is whole only if its last frame is FRAME_EXIT or FRAME_EXEC. */
#ifndef PERFATLAS_STREAM_H
#define PERFATLAS_STREAM_H

#define ANNOUNCE_PIPE "announce"
#define UNREACHABLE_MESSAGE \
    "perfatlas: this process cannot reach the profiler. All ranks must run on its node.\n"

enum {
    FRAME_START = 1,      /* a StartPayload */
    FRAME_ACCESSES = 2,   /* records of one thread, in program order */
    FRAME_THREAD_END = 3, /* the thread makes no more accesses */
    FRAME_EXEC = 4,       /* the process calls exec; frames go on if that fails */
    FRAME_EXIT = 5
};

enum {
    /* A record is 64 bits: the address below this bit, and the size in bytes from it upwards. */
    ADDRESS_BITS = 48,
    /* 256 KiB a frame: few system calls, and the buffer still fits in the L2 cache. */
    FRAME_RECORDS = 32768,
    PROGRAM_BYTES = 120,
    PATH_BYTES = 4096,
    PIPE_MODE = 0600,
    READER_POLL_MILLISECONDS = 1,
    NO_RANK = -1,
    /* The exit status of a process whose reader has gone. */
    UNREACHABLE_STATUS = 125
};

typedef struct {
    unsigned short kind;
    unsigned short reserved;
    unsigned int bytes;
    unsigned long long thread; /* numbered from 0 in order of creation, and never reused */
} FrameHeader;

typedef struct {
    int process;
    int rank;
    char program[PROGRAM_BYTES]; /* the executable's base name, padded with zeros */
} StartPayload;

/* Where Open MPI, PMIx and MPICH's family put a process's rank. */
static const char *const RANK_VARIABLES[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", 0};

#endif
