/* A test double of the part of Pin that our pintool uses. It runs no program. It plays a fixed script to the
 * tool's callbacks instead: the sweep of the doctor's test program, and more if the program is called `many`. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <string>

/* As in Pin 4's runtime, the descriptors of these calls are not the kernel's. */
enum { DESCRIPTOR_SHIFT = 5000 };
inline int shifted(int descriptor) { return descriptor < 0 ? descriptor : descriptor + DESCRIPTOR_SHIFT; }
#define open(...) shifted(open(__VA_ARGS__))
#define close(descriptor) close((descriptor) - DESCRIPTOR_SHIFT)
#define write(descriptor, ...) write((descriptor) - DESCRIPTOR_SHIFT, __VA_ARGS__)
#define fcntl(descriptor, ...) fcntl((descriptor) - DESCRIPTOR_SHIFT, __VA_ARGS__)
#define mmap(start, bytes, rights, flags, descriptor, offset) \
    mmap(start, bytes, rights, flags, (descriptor) - DESCRIPTOR_SHIFT, offset)

#define PIN_FAST_ANALYSIS_CALL
typedef void VOID;
typedef int INT32, REG, TLS_KEY, PIN_LOCK, THREADID, SYSCALL_STANDARD;
typedef uint32_t UINT32;
typedef uint64_t UINT64, ADDRINT;
typedef void (*AFUNPTR)();
enum { KNOB_MODE_WRITEONCE, IPOINT_BEFORE, FPOINT_AFTER_IN_CHILD, IARG_FAST_ANALYSIS_CALL, IARG_REG_VALUE,
       IARG_MEMORYOP_EA, IARG_UINT32, IARG_MULTI_MEMORYACCESS_EA, IARG_END, PIN_MEMOP_STORE };
struct CONTEXT { ADDRINT tool_register; };
struct PIN_MEM_ACCESS_INFO { ADDRINT memoryAddress; UINT32 bytesAccessed; bool maskOn; int memopType; };
struct PIN_MULTI_MEM_ACCESS_INFO { UINT32 numberOfMemops; PIN_MEM_ACCESS_INFO memop[2]; };
struct Instruction { bool scattered; AFUNPTR test, then; };
typedef Instruction *INS;

static std::string knob_name, knob_value, program;
static void *thread_data[2];
static void (*on_instruction)(INS, void *);
static void (*on_start)(THREADID, CONTEXT *, INT32, void *);
static void (*on_end)(THREADID, const CONTEXT *, INT32, void *);
static void (*on_fork)(THREADID, const CONTEXT *, void *);
static void (*on_syscall)(THREADID, CONTEXT *, SYSCALL_STANDARD, void *);
static void (*on_fini)(INT32, void *);

template <class T> struct KNOB {
    KNOB(int, const char *, const char *name, const char *, const char *) { knob_name = std::string("-") + name; }
    const T &Value() { return knob_value; }
};
inline bool PIN_Init(int count, char **arguments) {
    if (count < 5 || arguments[1] != knob_name || strcmp(arguments[3], "--")) return true;
    knob_value = arguments[2], program = arguments[4];
    return false;
}
inline void PIN_InitLock(PIN_LOCK *lock) { *lock = 0; }
inline void PIN_GetLock(PIN_LOCK *lock, int) { if ((*lock)++) abort(); }
inline void PIN_ReleaseLock(PIN_LOCK *lock) { --*lock; }
inline REG PIN_ClaimToolRegister() { return 1; }
inline bool REG_valid(REG number) { return number; }
inline TLS_KEY PIN_CreateThreadDataKey(void *) { return 0; }
inline void *PIN_GetThreadData(TLS_KEY, THREADID thread) { return thread_data[thread]; }
inline void PIN_SetThreadData(TLS_KEY, void *data, THREADID thread) { thread_data[thread] = data; }
inline void PIN_SetContextReg(CONTEXT *context, REG, ADDRINT value) { context->tool_register = value; }
inline ADDRINT PIN_GetSyscallNumber(CONTEXT *, SYSCALL_STANDARD) { return __NR_execve; }
inline bool INS_IsPrefetch(INS) { return false; }
inline bool INS_HasScatteredMemoryAccess(INS instruction) { return instruction->scattered; }
inline UINT32 INS_MemoryOperandCount(INS) { return 1; }
inline UINT32 INS_MemoryOperandSize(INS, UINT32) { return 8; }
inline bool INS_MemoryOperandIsRead(INS, UINT32) { return true; }
inline bool INS_MemoryOperandIsWritten(INS, UINT32) { return false; }
inline void INS_InsertCall(INS instruction, int, AFUNPTR call, ...) { instruction->then = call; }
inline void INS_InsertIfPredicatedCall(INS instruction, int, AFUNPTR call, ...) { instruction->test = call; }
inline void INS_InsertThenPredicatedCall(INS instruction, int, AFUNPTR call, ...) { instruction->then = call; }
#define INS_AddInstrumentFunction(call, _) (on_instruction = call)
#define PIN_AddThreadStartFunction(call, _) (on_start = call)
#define PIN_AddThreadFiniFunction(call, _) (on_end = call)
#define PIN_AddForkFunction(when, call, _) (on_fork = call)
#define PIN_AddSyscallEntryFunction(call, _) (on_syscall = call)
#define PIN_AddFiniFunction(call, _) (on_fini = call)

inline void sweep(CONTEXT *context, ADDRINT words, int passes) {
    Instruction load = {};
    on_instruction(&load, 0);
    for (ADDRINT step = 0; step < words * passes; step++)
        if (((ADDRINT(*)(ADDRINT, ADDRINT, UINT32))load.test)(context->tool_register, 8 * (step % words), 8))
            ((void (*)(ADDRINT))load.then)(context->tool_register);
}

inline void play_threads_and_fork(CONTEXT *main_thread) {
    CONTEXT second;
    on_start(1, &second, 0, 0);
    sweep(&second, 1000, 3);
    Instruction gather = {true};
    PIN_MULTI_MEM_ACCESS_INFO elements = {2, {{1 << 20, 4, true}, {1 << 21, 4, false}}};
    on_instruction(&gather, 0);
    ((void (*)(ADDRINT, void *))gather.then)(second.tool_register, &elements);
    on_end(1, &second, 0, 0);

    sweep(main_thread, 10, 1); /* still in the buffer at the fork */
    if (fork() == 0) {
        on_fork(0, main_thread, 0);
        sweep(main_thread, 500, 3);
        on_syscall(0, main_thread, 0, 0); /* an exec that fails */
    } else {
        wait(0);
    }
}

[[noreturn]] inline void PIN_StartProgram() {
    CONTEXT context;
    on_start(0, &context, 0, 0);
    sweep(&context, 1 << 16, 4);
    if (program == "many") play_threads_and_fork(&context);
    on_end(0, &context, 0, 0);
    on_fini(0, 0);
    exit(0);
}
