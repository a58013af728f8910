/* SPDX-License-Identifier: GPL-2.0-or-later
 *
 * A Valgrind tool that streams every data access to perfatlas, in the frames of stream.h. It links
 * Valgrind's core, so this file is under Valgrind's licence and is built on the user's machine.
 *
 * Valgrind runs one thread at a time. One buffer therefore serves all threads, with this invariant: it holds
 * accesses of `buffered_thread` only. */
#include "pub_tool_basics.h"
#include "pub_tool_vki.h"

#include "pub_tool_clientstate.h"
#include "pub_tool_libcassert.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_libcfile.h"
#include "pub_tool_libcprint.h"
#include "pub_tool_libcproc.h"
#include "pub_tool_machine.h"
#include "pub_tool_mallocfree.h"
#include "pub_tool_options.h"
#include "pub_tool_threadstate.h"
#include "pub_tool_tooliface.h"
#include "pub_tool_vkiscnums.h"

#include "stream.h"

#if !defined(VG_LITTLEENDIAN) || VG_WORDSIZE != 8
#error "the tracer needs a 64-bit little-endian machine"
#endif

/* In the core but not in its installed headers. It moves a descriptor out of the range that the program may
 * close or reuse, and sets close-on-exec. */
extern Int VG_(safe_fd)(Int descriptor);

enum { RECORD_BYTES = sizeof(ULong) };

/* The header lies directly before the records, so that a frame leaves in one write. */
static struct {
    FrameHeader header;
    ULong records[FRAME_RECORDS];
} frame;
static ULong *cursor = frame.records;

static const HChar *folder;
static Int stream = -1;
static ULong buffered_thread, threads_created;
static ULong *thread_numbers; /* by ThreadId, which Valgrind reuses */

/* ---- The stream ---- */

static void give_up(void) {
    VG_(write)(2, UNREACHABLE_MESSAGE, sizeof UNREACHABLE_MESSAGE - 1);
    VG_(exit)(UNREACHABLE_STATUS);
}

static void write_all(Int descriptor, const void *data, Int bytes) {
    while (bytes > 0) {
        Int written = VG_(write)(descriptor, data, bytes);
        if (written == -VKI_EINTR) continue;
        if (written <= 0) VG_(exit)(UNREACHABLE_STATUS); /* the reader has stopped, and knows why */
        data = (const HChar *)data + written;
        bytes -= written;
    }
}

static void flush(void) {
    UInt bytes = (cursor - frame.records) * RECORD_BYTES;
    if (bytes == 0) return;
    frame.header = (FrameHeader){.kind = FRAME_ACCESSES, .bytes = bytes, .thread = buffered_thread};
    write_all(stream, &frame, sizeof frame.header + bytes);
    cursor = frame.records;
}

static void send(UShort kind, ULong thread, const void *payload, UInt bytes) {
    FrameHeader header = {.kind = kind, .bytes = bytes, .thread = thread};
    flush();
    write_all(stream, &header, sizeof header);
    write_all(stream, payload, bytes);
}

static Int mpi_rank(void) {
    for (const char *const *name = RANK_VARIABLES; *name; name++) {
        const HChar *value = VG_(getenv)(*name);
        if (value) return VG_(strtoll10)(value, NULL);
    }
    return NO_RANK;
}

/* The reader removes the pipe's name once it has opened it. If it dies first, `announce` shows an error. */
static void await_reader(const HChar *path, Int announce) {
    struct vg_stat status;
    while (!sr_isError(VG_(stat)(path, &status))) {
        struct vki_pollfd watched = {.fd = announce};
        VG_(poll)(&watched, 1, READER_POLL_MILLISECONDS);
        if (watched.revents) VG_(exit)(UNREACHABLE_STATUS);
    }
}

static void open_stream(void) {
    HChar path[PATH_BYTES];
    StartPayload start = {.process = VG_(getpid)(), .rank = mpi_rank()};
    VG_(strncpy)(start.program, VG_(basename)(VG_(args_the_exename)), PROGRAM_BYTES - 1);

    /* Without O_NONBLOCK, a process with no reader on its node would wait here for ever. */
    VG_(snprintf)(path, sizeof path, "%s/%s", folder, ANNOUNCE_PIPE);
    Int announce = VG_(fd_open)(path, VKI_O_WRONLY | VKI_O_NONBLOCK, 0);
    VG_(snprintf)(path, sizeof path, "%s/%d", folder, start.process);
    if (announce < 0 || sr_isError(VG_(mknod)(path, VKI_S_IFIFO | PIPE_MODE, 0))) give_up();
    Int stand_in = VG_(fd_open)(path, VKI_O_RDWR, 0); /* for the reader, or the next open would wait */
    Int opened = stand_in < 0 ? -1 : VG_(fd_open)(path, VKI_O_WRONLY, 0);
    if (opened < 0) give_up();
    write_all(announce, &start.process, sizeof start.process);
    await_reader(path, announce);
    VG_(close)(stand_in);
    VG_(close)(announce);
    stream = VG_(safe_fd)(opened);
    send(FRAME_START, 0, &start, sizeof start);
}

/* ---- Threads and processes ---- */

static void on_thread_create(ThreadId parent, ThreadId child) { thread_numbers[child] = threads_created++; }

static void on_thread_run(ThreadId thread, ULong blocks_done) {
    if (thread_numbers[thread] == buffered_thread) return;
    flush();
    buffered_thread = thread_numbers[thread];
}

static void on_thread_exit(ThreadId thread) { send(FRAME_THREAD_END, thread_numbers[thread], NULL, 0); }

static void before_fork(ThreadId thread) { flush(); }

/* The parent's pipe is closed last, so that the reader never sees all streams ended while a child starts. */
static void in_forked_child(ThreadId thread) {
    Int parents_stream = stream;
    thread_numbers[thread] = buffered_thread = 0;
    threads_created = 1;
    open_stream();
    VG_(close)(parents_stream);
}

/* A successful exec runs no clean-up of ours. */
static void before_syscall(ThreadId thread, UInt number, UWord *arguments, UInt count) {
    if (number == __NR_execve || number == __NR_execveat) send(FRAME_EXEC, 0, NULL, 0);
}

static void after_syscall(ThreadId thread, UInt number, UWord *arguments, UInt count, SysRes result) {}

static void on_exit(Int status) { send(FRAME_EXIT, 0, NULL, 0); }

/* ---- Instrumentation ----
 *
 * Translated code appends records itself, with no call. The true end of the records is `base + offset`;
 * `cursor` catches up only where control can leave the superblock. */

typedef struct {
    IRSB *out;
    IRExpr *base;
    UInt offset;
    Bool behind;           /* `cursor` lacks some records */
    Bool instruction_read; /* the current instruction has loaded from memory */
    UInt records;          /* the most that the block appends */
} Emitter;

static IRExpr *word(HWord value) { return mkIRExpr_HWord(value); }

static IRExpr *computed(IRSB *out, IRType type, IRExpr *expression) {
    IRTemp temporary = newIRTemp(out->tyenv, type);
    addStmtToIRSB(out, IRStmt_WrTmp(temporary, expression));
    return IRExpr_RdTmp(temporary);
}

static IRExpr *sum(IRSB *out, IRExpr *left, IRExpr *right) {
    return computed(out, Ity_I64, IRExpr_Binop(Iop_Add64, left, right));
}

static IRExpr *load_cursor(IRSB *out) {
    return computed(out, Ity_I64, IRExpr_Load(Iend_LE, Ity_I64, word((HWord)&cursor)));
}

/* One check for room serves the whole block. Returns its limit, to be set once the block's size is known. */
static IRConst *emit_room_check(Emitter *emitter) {
    IRExpr *limit = word(0);
    IRDirty *call = unsafeIRDirty_0_N(0, "flush", VG_(fnptr_to_fnentry)(flush), mkIRExprVec_0());
    IRExpr *is_past_limit = IRExpr_Binop(Iop_CmpLT64U, limit, load_cursor(emitter->out));
    call->guard = computed(emitter->out, Ity_I1, is_past_limit);
    call->mFx = Ifx_Modify; /* so that no load of the cursor is moved across the call */
    call->mAddr = word((HWord)&cursor);
    call->mSize = sizeof cursor;
    addStmtToIRSB(emitter->out, IRStmt_Dirty(call));
    emitter->base = load_cursor(emitter->out);
    return limit->Iex.Const.con;
}

/* `guard` is NULL for an access that always happens. */
static void emit_record(Emitter *emitter, IRExpr *address, Int size, IRExpr *guard) {
    IRSB *out = emitter->out;
    /* The size overwrites the address's top 16 bits, which saves a mask and an or. */
    addStmtToIRSB(out, IRStmt_Store(Iend_LE, sum(out, emitter->base, word(emitter->offset)), address));
    IRExpr *top = sum(out, emitter->base, word(emitter->offset + ADDRESS_BITS / 8));
    addStmtToIRSB(out, IRStmt_Store(Iend_LE, top, IRExpr_Const(IRConst_U16(size))));
    if (guard) { /* the record is always written, and kept only if the guard holds */
        IRExpr *step = computed(out, Ity_I64, IRExpr_ITE(guard, word(RECORD_BYTES), word(0)));
        emitter->base = sum(out, emitter->base, step);
    } else {
        emitter->offset += RECORD_BYTES;
    }
    emitter->records++;
    emitter->behind = True;
}

static void emit_cursor_update(Emitter *emitter) {
    if (!emitter->behind) return;
    IRExpr *end = sum(emitter->out, emitter->base, word(emitter->offset));
    addStmtToIRSB(emitter->out, IRStmt_Store(Iend_LE, word((HWord)&cursor), end));
    emitter->behind = False;
}

static Int size_of(const Emitter *emitter, IRExpr *value) {
    return sizeofIRType(typeOfIRExpr(emitter->out->tyenv, value));
}

static void emit_guarded_load(Emitter *emitter, const IRLoadG *load) {
    IRType widened, loaded;
    typeOfIRLoadGOp(load->cvt, &widened, &loaded);
    emit_record(emitter, load->addr, sizeofIRType(loaded), load->guard);
}

/* Valgrind turns `lock add` into a load and a compare-and-swap, but the processor reads only once. */
static void emit_compare_and_swap(Emitter *emitter, const IRCAS *swap) {
    Int size = size_of(emitter, swap->dataLo) * (swap->dataHi ? 2 : 1);
    if (!emitter->instruction_read) emit_record(emitter, swap->addr, size, NULL);
    emit_record(emitter, swap->addr, size, NULL);
}

/* Helpers stand in for instructions such as xsave and the x87's 80-bit moves. */
static void emit_helper_accesses(Emitter *emitter, const IRDirty *helper) {
    if (helper->mFx == Ifx_None) return;
    emit_record(emitter, helper->mAddr, helper->mSize, helper->guard);
    if (helper->mFx == Ifx_Modify) emit_record(emitter, helper->mAddr, helper->mSize, helper->guard);
}

static void emit_linked_access(Emitter *emitter, const IRStmt *statement) {
    IRExpr *stored = statement->Ist.LLSC.storedata;
    IRExpr *value = stored ? stored : IRExpr_RdTmp(statement->Ist.LLSC.result);
    emit_record(emitter, statement->Ist.LLSC.addr, size_of(emitter, value), NULL);
}

static void emit_before(Emitter *emitter, const IRStmt *statement) {
    switch (statement->tag) {
    case Ist_IMark:
        emitter->instruction_read = False;
        break;
    case Ist_WrTmp: {
        const IRExpr *value = statement->Ist.WrTmp.data;
        if (value->tag != Iex_Load) break;
        emit_record(emitter, value->Iex.Load.addr, sizeofIRType(value->Iex.Load.ty), NULL);
        emitter->instruction_read = True;
        break;
    }
    case Ist_Store:
        emit_record(emitter, statement->Ist.Store.addr, size_of(emitter, statement->Ist.Store.data), NULL);
        break;
    case Ist_StoreG: {
        const IRStoreG *store = statement->Ist.StoreG.details;
        emit_record(emitter, store->addr, size_of(emitter, store->data), store->guard);
        break;
    }
    case Ist_LoadG:
        emit_guarded_load(emitter, statement->Ist.LoadG.details);
        break;
    case Ist_CAS:
        emit_compare_and_swap(emitter, statement->Ist.CAS.details);
        break;
    case Ist_Dirty:
        emit_helper_accesses(emitter, statement->Ist.Dirty.details);
        break;
    case Ist_LLSC:
        emit_linked_access(emitter, statement);
        break;
    case Ist_Exit:
        emit_cursor_update(emitter);
        break;
    default:
        break;
    }
}

static IRSB *instrument(VgCallbackClosure *closure, IRSB *in, const VexGuestLayout *layout,
                        const VexGuestExtents *extents, const VexArchInfo *host, IRType guest_word,
                        IRType host_word) {
    Emitter emitter = {.out = deepCopyIRSBExceptStmts(in)};
    Int next = 0;
    /* What precedes the first instruction is Valgrind's own. */
    while (next < in->stmts_used && in->stmts[next]->tag != Ist_IMark)
        addStmtToIRSB(emitter.out, in->stmts[next++]);

    IRConst *limit = emit_room_check(&emitter);
    for (; next < in->stmts_used; next++) {
        emit_before(&emitter, in->stmts[next]);
        addStmtToIRSB(emitter.out, in->stmts[next]);
    }
    emit_cursor_update(&emitter);
    if (emitter.records == 0) return in;
    tl_assert(emitter.records <= FRAME_RECORDS);
    limit->Ico.U64 = (HWord)(frame.records + FRAME_RECORDS - emitter.records);
    return emitter.out;
}

/* ---- Start-up ---- */

static Bool take_option(const HChar *option) { return VG_STR_CLO(option, "--stream-folder", folder); }

static void print_usage(void) { VG_(printf)("    --stream-folder=DIR  where perfatlas waits for streams\n"); }

static void after_options(void) {
    if (!folder) VG_(fmsg_bad_option)("--stream-folder", "perfatlas starts this tool, and sets the option\n");
    thread_numbers = VG_(calloc)("perfatlas.threads", VG_N_THREADS, sizeof *thread_numbers);
    open_stream();
}

static void before_options(void) {
    VG_(details_name)("perfatlas");
    VG_(details_version)(NULL);
    VG_(details_description)("a data access tracer");
    VG_(details_copyright_author)("Copyright (C) the perfatlas developers, and GNU GPL'd.");
    VG_(details_bug_reports_to)("the perfatlas developers");
    VG_(details_avg_translation_sizeB)(400);
    VG_(basic_tool_funcs)(after_options, instrument, on_exit);
    VG_(needs_command_line_options)(take_option, print_usage, print_usage);
    VG_(needs_syscall_wrapper)(before_syscall, after_syscall);
    VG_(track_pre_thread_ll_create)(on_thread_create);
    VG_(track_start_client_code)(on_thread_run);
    VG_(track_pre_thread_ll_exit)(on_thread_exit);
    VG_(atfork)(before_fork, NULL, in_forked_child);
}

VG_DETERMINE_INTERFACE_VERSION(before_options)
