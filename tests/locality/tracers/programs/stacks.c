/* Functions that run across changes of stack. `counted` writes words at PLACE, and the rest of the
 * program writes there too, before and after. The first argument names the case. */
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define CALLED __attribute__((noipa))
#define PLACE ((volatile long *)0x20000000)
enum { STACK_BYTES = 1 << 16, WORDS = 100, OUTSIDE = 7 };

static void (*body)(void);
static ucontext_t scheduler, fibres[2];
static sigjmp_buf escape, inner;

CALLED void touch(int words) {
    for (int index = 0; index < words; index++) PLACE[index] = index;
}

CALLED void counted(void) {
    touch(WORDS);
    body();
    touch(WORDS);
}

static void counted_and_more(void) {
    counted();
    touch(OUTSIDE);
}

static void prepare(ucontext_t *fibre, void *stack, void (*start)(void)) {
    getcontext(fibre);
    fibre->uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    fibre->uc_link = &scheduler;
    makecontext(fibre, start, 0);
}

static void nothing(void) {}
static void yield(void) { swapcontext(&fibres[0], &scheduler); }
static void to_neighbour(void) { swapcontext(&fibres[0], &fibres[1]); }
static void back_to_first(void) { swapcontext(&fibres[1], &fibres[0]); }
static void run_first(void) { swapcontext(&scheduler, &fibres[0]); }
static void jump_out(void) { siglongjmp(escape, 1); }
static void signal_self(void) { raise(SIGUSR1); }

static void catch_jump(void) {
    if (!sigsetjmp(escape, 1)) counted();
    touch(OUTSIDE);
}

static void *resume_first(void *unused) { return run_first(), unused; }

/* Coroutines made of setjmp and longjmp, as QEMU's are. */
static void yield_by_jump(void) {
    if (!sigsetjmp(inner, 0)) siglongjmp(escape, 1);
}

static void counted_then_jump(void) {
    counted_and_more();
    jump_out();
}

static void handle_on(void *stack, void (*handler)(void)) {
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = STACK_BYTES}, 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = (void (*)(int))handler, .sa_flags = SA_ONSTACK}, 0);
}

static void fork_and_wait(void) {
    if (fork()) wait(0);
}

#ifdef __x86_64__
/* A switch of the kind that Boost and libco make. */
void switch_stack(void **from, void *to);
__asm__(".text\nswitch_stack: push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15;"
        "mov %rsp, (%rdi); mov %rsi, %rsp; pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx;"
        "pop %rcx; jmp *%rcx");
static void *saved[3];

static void prepare_own(int number, char *stack, void (*start)(void)) {
    void **top = (void **)(stack + STACK_BYTES) - 2;
    *top = start;
    saved[number] = top - 6;
}

static void own_yield(void) { switch_stack(&saved[0], saved[1]); }
static void own_neighbour(void) { switch_stack(&saved[1], saved[0]); }

static void own_first(void) {
    catch_jump();
    switch_stack(&saved[0], saved[2]);
}

static void own_yield_and_jump(void) {
    own_yield();
    touch(WORDS);
    jump_out();
}

static void run_own(char *stacks) {
    prepare_own(0, stacks, own_first);
    prepare_own(1, stacks + STACK_BYTES, own_neighbour);
    switch_stack(&saved[2], saved[0]);
}
#endif

int main(int count, char **arguments) {
    _Alignas(16) char in_frame[2 * STACK_BYTES];
    char *stacks = strcmp(arguments[2], "frame") ? malloc(sizeof in_frame) : in_frame;
    mmap((void *)PLACE, 4096, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    touch(OUTSIDE);
    prepare(&fibres[0], stacks, counted_and_more);
    prepare(&fibres[1], stacks + STACK_BYTES, back_to_first);
    pthread_t thread;
#define CASE(name) else if (!strcmp(arguments[1], name))
    if (count < 3) return 1;
    CASE("yield") body = yield, run_first(), run_first();
    CASE("neighbour") body = to_neighbour, run_first();
    CASE("drive") prepare(&fibres[0], stacks, nothing), body = run_first, counted();
    CASE("jump-in-fibre") prepare(&fibres[0], stacks, catch_jump), body = jump_out, run_first();
    CASE("migrate") {
        body = yield, run_first();
        pthread_create(&thread, 0, resume_first, 0), pthread_join(thread, 0);
    }
    CASE("yield-by-jump") {
        prepare(&fibres[0], stacks, counted_then_jump), body = yield_by_jump;
        if (!sigsetjmp(escape, 0)) run_first();
        if (!sigsetjmp(escape, 0)) siglongjmp(inner, 1);
    }
    CASE("abandon") body = yield, run_first();
    CASE("signal") handle_on(stacks, nothing), body = signal_self, counted();
    CASE("in-handler") handle_on(stacks, counted_and_more), body = nothing, signal_self();
    CASE("jump-from-handler") handle_on(stacks, jump_out), body = signal_self, catch_jump();
    CASE("jump-from-call-in-handler") {
        handle_on(stacks, counted), body = jump_out;
        if (!sigsetjmp(escape, 1)) signal_self();
    }
    CASE("fork") body = fork_and_wait, counted();
#ifdef __x86_64__
    CASE("own-switch") body = own_yield, run_own(stacks);
    CASE("own-switch-and-jump") body = own_yield_and_jump, run_own(stacks);
#endif
    touch(OUTSIDE);
    return 0;
}
