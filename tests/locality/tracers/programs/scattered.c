/* Accesses of many sizes at any alignment, between markers. They are the same in every run. */
#include <sys/mman.h>

#include "perfatlas.h"

enum { BYTES = 1 << 20, ROUNDS = 100000 };
typedef char Wide __attribute__((vector_size(16), aligned(1)));
typedef long Word __attribute__((aligned(1)));

int main(void) {
    char *data = mmap((void *)0x700000000, 2 * BYTES, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    unsigned state = 1;
    perfatlas_begin();
    for (int round = 0; round < ROUNDS; round++) {
        state = state * 1664525 + 1013904223;
        char *place = data + (state >> 12);
        *(volatile Word *)(place + 5) = *(volatile char *)place;
        *(volatile Wide *)(data + round) = *(volatile Wide *)(place + 9);
#ifdef __x86_64__
        if (round % 50 == 0) __asm__ volatile("fnsave %0" : "=m"(*(char(*)[108])place));
#endif
    }
    perfatlas_end();
    return 0;
}
