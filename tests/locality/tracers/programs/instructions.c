/* Each function runs one kind of x86-64 instruction once, on `place`. The tests list what that must record. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>

#define PLACE 0x20000000
#define KIND(name, code) \
    __attribute__((noipa)) void name(void) { \
        __asm__ volatile("mov %0, %%rdi; lea 512(%%rdi), %%rsi;" code \
                         : : "i"(PLACE) : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "xmm0", "xmm1", "xmm2", "memory", "cc"); \
    }
#define ALL_LANES "vpcmpeqd %%ymm1, %%ymm1, %%ymm1;"
#define SOME_LANES ALL_LANES "vpsrldq $4, %%ymm1, %%ymm1;" /* all but lanes 3 and 7 */
#define INDICES "mov $0x1c1814100c080400, %%rax; vmovq %%rax, %%xmm2; vpmovzxbd %%xmm2, %%ymm2;"

KIND(dead_load, "mov (%%rdi), %%rax; xor %%eax, %%eax")
KIND(modify, "addq $1, (%%rdi)")
KIND(locked, "lock addl $1, (%%rdi)")
KIND(swap, "lock cmpxchgq %%rax, (%%rdi)")
KIND(wide_swap, "lock cmpxchg16b (%%rdi)")
KIND(x87, "fldt (%%rdi); fstpt 16(%%rdi)")
KIND(no_access, "prefetcht0 (%%rdi); nopw (%%rdi); lea (%%rdi), %%rax; bt %%rax, %%rdi; bts %%eax, %%ecx")
KIND(fma, "vfmadd231ps 32(%%rdi), %%ymm1, %%ymm0; vfnmadd213pd 64(%%rdi), %%xmm1, %%xmm0")
KIND(scalar_fma, "vfmadd231sd 8(%%rdi), %%xmm1, %%xmm0")
KIND(widen, "vcvtps2pd (%%rdi), %%xmm0; vbroadcastss 8(%%rdi), %%ymm0; vpmovzxbd 16(%%rdi), %%ymm0")
KIND(masked, SOME_LANES "vmaskmovps (%%rdi), %%ymm1, %%ymm0; vmaskmovps %%ymm0, %%ymm1, 64(%%rdi)")
KIND(gather, INDICES ALL_LANES "vgatherdps %%ymm1, (%%rdi, %%ymm2, 1), %%ymm0")
KIND(masked_gather, INDICES SOME_LANES "vgatherdps %%ymm1, (%%rdi, %%ymm2, 2), %%ymm0")
KIND(copy, "mov $3, %%ecx; rep movsq")
KIND(fill, "mov $3, %%ecx; rep stosb; rep stosb") /* the second has a count of zero */
KIND(compare, "add $1024, %%rdi; lea 1(%%rdi), %%rsi; mov $2, %%ecx; repe cmpsb")
KIND(sum, "mov $100, %%ecx; 1: add (%%rdi), %%rax; dec %%ecx; jnz 1b")

/* Where the processor lacks AVX-512, each of these 7-byte instructions is stepped over. */
#define LAST_IN_BLOCK "jmp 1f; 1: nop;"
KIND(avx512, LAST_IN_BLOCK "vmovups 64(%%rdi), %%zmm0;"
             LAST_IN_BLOCK "vfmadd231ps 8(%%rdi)%{1to16%}, %%zmm1, %%zmm0;"
             LAST_IN_BLOCK "vmovups %%zmm0, 128(%%rdi)")
static void step_over(int number, siginfo_t *info, void *context) {
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] += 7;
}

/* A handler that mends a fault and returns, as garbage collectors do, needs every register to be right. */
static void allow_access(int number) { mprotect((void *)PLACE, 4096, PROT_READ | PROT_WRITE); }

static int survives_fault(void) {
    long count;
    signal(SIGSEGV, allow_access);
    mprotect((void *)PLACE, 4096, PROT_NONE);
    __asm__ volatile("mov $5, %0; inc %0; mov %0, (%1); inc %0" : "=&r"(count) : "r"((long)PLACE) : "memory");
    return count == 7 && *(long *)PLACE == 6;
}

int main(int count, char **arguments) {
    mmap((void *)PLACE, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    if (count > 1) {
        sigaction(SIGILL, &(struct sigaction){.sa_sigaction = step_over, .sa_flags = SA_SIGINFO}, 0);
        avx512();
        return 0;
    }
    dead_load(), modify(), locked(), swap(), wide_swap(), x87(), no_access(), fma(), scalar_fma(), widen();
    masked(), gather(), masked_gather(), copy(), fill(), compare(), sum();
    return !survives_fault();
}
