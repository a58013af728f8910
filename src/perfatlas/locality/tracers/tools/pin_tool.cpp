/* A pintool that streams every data access to perfatlas, in the frames of stream.h.
 *
 * Threads run in parallel under Pin, so each has a buffer of its own, whose address it keeps in a register
 * of Pin's. Pin's own trace buffers cannot be emptied on demand, which fork and exec need. */
#include "pin.H"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "stream.h"

namespace {

/* Above the descriptors that shells and programs choose for themselves, and below the usual limit of 1024. */
const int LOWEST_DESCRIPTOR = 900;
const UINT64 ADDRESS_MASK = (UINT64(1) << ADDRESS_BITS) - 1;

/* The header lies directly before the records, so that a frame leaves in one write. */
struct Buffer {
    UINT64 used;
    FrameHeader header;
    UINT64 records[FRAME_RECORDS];
};

KNOB<std::string> folder(KNOB_MODE_WRITEONCE, "pintool", "stream_folder", "", "where perfatlas listens");

StartPayload start;
int stream = -1;
UINT64 threads_created;
PIN_LOCK lock; /* guards `stream` and `threads_created` */
REG buffer_register;
TLS_KEY buffer_key;

/* ---- The stream ---- */

void give_up() {
    (void)!write(STDERR_FILENO, UNREACHABLE_MESSAGE, sizeof UNREACHABLE_MESSAGE - 1);
    _exit(UNREACHABLE_STATUS);
}

void write_all(int descriptor, const void *data, size_t bytes) {
    while (bytes > 0) {
        ssize_t written = write(descriptor, data, bytes);
        if (written < 0 && errno == EINTR) continue;
        if (written <= 0) _exit(UNREACHABLE_STATUS); /* the reader has stopped, and knows why */
        data = static_cast<const char *>(data) + written;
        bytes -= written;
    }
}

void write_locked(const void *data, size_t bytes) {
    PIN_GetLock(&lock, 1);
    write_all(stream, data, bytes);
    PIN_ReleaseLock(&lock);
}

void send(unsigned short kind, UINT64 thread) {
    FrameHeader header = {kind, 0, 0, thread};
    write_locked(&header, sizeof header);
}

VOID PIN_FAST_ANALYSIS_CALL flush(Buffer *buffer) {
    if (buffer->used == 0) return;
    buffer->header.bytes = buffer->used * sizeof buffer->records[0];
    write_locked(&buffer->header, sizeof buffer->header + buffer->header.bytes);
    buffer->used = 0;
}

/* The reader removes the pipe's name once it has opened it. If it dies first, `announce` shows an error. */
void await_reader(const char *path, int announce) {
    while (access(path, F_OK) == 0) {
        struct pollfd watched = {announce, 0, 0};
        poll(&watched, 1, READER_POLL_MILLISECONDS);
        if (watched.revents) _exit(UNREACHABLE_STATUS);
    }
}

void open_stream() {
    char path[PATH_BYTES];
    start.process = PIN_GetPid();

    /* Without O_NONBLOCK, a process with no reader on its node would wait here for ever. */
    snprintf(path, sizeof path, "%s/%s", folder.Value().c_str(), ANNOUNCE_PIPE);
    int announce = open(path, O_WRONLY | O_NONBLOCK);
    snprintf(path, sizeof path, "%s/%d", folder.Value().c_str(), start.process);
    /* Pin's C library declares mkfifo but does not hold it. */
    if (announce < 0 || syscall(__NR_mknodat, AT_FDCWD, path, S_IFIFO | PIPE_MODE, 0) != 0) give_up();
    int stand_in = open(path, O_RDWR); /* for the reader, so that the next open does not wait */
    stream = stand_in < 0 ? -1 : open(path, O_WRONLY);
    if (stream < 0) give_up();
    write_all(announce, &start.process, sizeof start.process);
    await_reader(path, announce);
    close(stand_in);
    close(announce);

    int moved = fcntl(stream, F_DUPFD, LOWEST_DESCRIPTOR);
    if (moved >= 0) {
        close(stream);
        stream = moved;
    }
    fcntl(stream, F_SETFD, FD_CLOEXEC);

    FrameHeader header = {FRAME_START, 0, sizeof start, 0};
    write_all(stream, &header, sizeof header);
    write_all(stream, &start, sizeof start);
}

/* ---- Threads and processes ---- */

Buffer *buffer_of(THREADID thread) { return static_cast<Buffer *>(PIN_GetThreadData(buffer_key, thread)); }

VOID on_thread_start(THREADID thread, CONTEXT *context, INT32, VOID *) {
    Buffer *buffer = new Buffer();
    buffer->header.kind = FRAME_ACCESSES;
    PIN_GetLock(&lock, 1);
    buffer->header.thread = threads_created++;
    PIN_ReleaseLock(&lock);
    PIN_SetThreadData(buffer_key, buffer, thread);
    PIN_SetContextReg(context, buffer_register, reinterpret_cast<ADDRINT>(buffer));
}

VOID on_thread_end(THREADID thread, const CONTEXT *, INT32, VOID *) {
    Buffer *buffer = buffer_of(thread);
    flush(buffer);
    send(FRAME_THREAD_END, buffer->header.thread);
    delete buffer;
}

/* Another thread may have held the lock at the fork, and what is buffered is the parent's to send.
 * The parent's pipe is closed last, so that the reader never sees all streams ended while a child starts. */
VOID in_forked_child(THREADID thread, const CONTEXT *, VOID *) {
    int parents_stream = stream;
    PIN_InitLock(&lock);
    buffer_of(thread)->used = 0;
    buffer_of(thread)->header.thread = 0;
    threads_created = 1;
    open_stream();
    close(parents_stream);
}

/* A successful exec runs no clean-up of ours. */
VOID before_syscall(THREADID thread, CONTEXT *context, SYSCALL_STANDARD standard, VOID *) {
    if (PIN_GetSyscallNumber(context, standard) != __NR_execve) return;
    flush(buffer_of(thread));
    send(FRAME_EXEC, 0);
}

VOID on_process_exit(INT32, VOID *) { send(FRAME_EXIT, 0); }

/* ---- Instrumentation ---- */

/* Free of branches and calls, so that Pin inlines it. Returns whether the buffer is full. */
ADDRINT PIN_FAST_ANALYSIS_CALL append(Buffer *buffer, ADDRINT address, UINT32 size) {
    buffer->records[buffer->used++] = (address & ADDRESS_MASK) | UINT64(size) << ADDRESS_BITS;
    return buffer->used == FRAME_RECORDS;
}

VOID append_elements(Buffer *buffer, PIN_MULTI_MEM_ACCESS_INFO *elements) {
    for (UINT32 index = 0; index < elements->numberOfMemops; index++) {
        const PIN_MEM_ACCESS_INFO &element = elements->memop[index];
        if (element.maskOn && append(buffer, element.memoryAddress, element.bytesAccessed)) flush(buffer);
    }
}

/* Predicated calls skip a `rep` with a count of zero. */
void record_operand(INS instruction, UINT32 operand) {
    INS_InsertIfPredicatedCall(instruction, IPOINT_BEFORE, AFUNPTR(append), IARG_FAST_ANALYSIS_CALL,
                               IARG_REG_VALUE, buffer_register, IARG_MEMORYOP_EA, operand, IARG_UINT32,
                               UINT32(INS_MemoryOperandSize(instruction, operand)), IARG_END);
    INS_InsertThenPredicatedCall(instruction, IPOINT_BEFORE, AFUNPTR(flush), IARG_FAST_ANALYSIS_CALL,
                                 IARG_REG_VALUE, buffer_register, IARG_END);
}

VOID instrument(INS instruction, VOID *) {
    if (INS_IsPrefetch(instruction)) return; /* a hint and no access, under Valgrind too */
    if (INS_HasScatteredMemoryAccess(instruction)) {
        INS_InsertCall(instruction, IPOINT_BEFORE, AFUNPTR(append_elements), IARG_REG_VALUE, buffer_register,
                       IARG_MULTI_MEMORYACCESS_EA, IARG_END);
        return;
    }
    UINT32 operands = INS_MemoryOperandCount(instruction);
    for (UINT32 operand = 0; operand < operands; operand++)
        if (INS_MemoryOperandIsRead(instruction, operand)) record_operand(instruction, operand);
    for (UINT32 operand = 0; operand < operands; operand++)
        if (INS_MemoryOperandIsWritten(instruction, operand)) record_operand(instruction, operand);
}

/* ---- Start-up ---- */

/* Pin's command line holds the program after "--", in a process that it followed through exec too. */
void describe_process(int count, char *arguments[]) {
    int index = 0;
    while (index < count && strcmp(arguments[index], "--") != 0) index++;
    const char *program = index + 1 < count ? arguments[index + 1] : "";
    const char *slash = strrchr(program, '/');
    strncpy(start.program, slash ? slash + 1 : program, PROGRAM_BYTES - 1);

    start.rank = NO_RANK;
    for (const char *const *name = RANK_VARIABLES; *name && start.rank == NO_RANK; name++)
        if (const char *value = getenv(*name)) start.rank = atoi(value);
}

} // namespace

int main(int count, char *arguments[]) {
    if (PIN_Init(count, arguments)) return EXIT_FAILURE;
    buffer_register = PIN_ClaimToolRegister();
    buffer_key = PIN_CreateThreadDataKey(0);
    if (!REG_valid(buffer_register)) return EXIT_FAILURE;
    PIN_InitLock(&lock);
    describe_process(count, arguments);
    open_stream();

    INS_AddInstrumentFunction(instrument, 0);
    PIN_AddThreadStartFunction(on_thread_start, 0);
    PIN_AddThreadFiniFunction(on_thread_end, 0);
    PIN_AddForkFunction(FPOINT_AFTER_IN_CHILD, in_forked_child, 0);
    PIN_AddSyscallEntryFunction(before_syscall, 0);
    PIN_AddFiniFunction(on_process_exit, 0);
    PIN_StartProgram();
}
