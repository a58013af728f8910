/* Runs code five times, and rewrites it in between in the way that the argument names. x86-64 only. */
#define _GNU_SOURCE
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096, CALLS = 100 };
int in_text(void);
__asm__(".text\n.p2align 12\nin_text: mov $0, %eax; ret\n.p2align 12");

/* As a JVM does, the handler steps over a load that faults in generated code. */
static void step_over(int number, siginfo_t *fault, void *context) {
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] += 2;
}

static int survives_fault(void) {
    /* push %rbx; pop %rbx; xor %eax, %eax; mov (%rax), %eax; inc %eax; ret */
    char code[] = {0x53, 0x5b, 0x31, 0xc0, 0x8b, 0x00, 0xff, 0xc0, 0xc3};
    void *page = mmap(0, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = step_over, .sa_flags = SA_SIGINFO | SA_RESETHAND}, 0);
    return ((int (*)(void))memcpy(page, code, sizeof code))();
}

/* Writes next to code that has run, and returns a register that the write's own block leaves alone. */
long keeps_register(char *page);
__asm__(".text\nkeeps_register: push %r15; mov $15, %r15; call *%rdi; push %rbx; pop %rbx; movb $1, 64(%rdi);"
        "jmp 1f; 1: mov %r15, %rax; pop %r15; ret");

static long survives_write_to_code(void) {
    char *page = mmap(0, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *page = 0xc3; /* ret */
    return keeps_register(page);
}

int main(int count, char **arguments) {
    int is_text = !strcmp(arguments[1], "text"), is_private = !strcmp(arguments[1], "private");
    int file = memfd_create("code", 0), sum = ftruncate(file, PAGE);
    char *written = mmap(0, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    int (*volatile run)(void) = mmap(0, PAGE, PROT_READ | PROT_EXEC, is_private ? MAP_PRIVATE : MAP_SHARED, file, 0);
    if (is_text) run = in_text, written = (char *)in_text;
    for (char value = 3; value <= 7; value++) {
        if (is_text) mprotect(written, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
        memcpy(written, (char[]){0xb8, value, 0, 0, 0, 0xc3}, 6); /* return value */
        if (is_text) mprotect(written, PAGE, PROT_READ | PROT_EXEC);
        for (int call = 0; call < CALLS; call++) sum += run();
    }
    return sum != 25 * CALLS || survives_fault() != 1 || survives_write_to_code() != 15;
}
