/* Runs code five times, and rewrites it in between in the way that the argument names. x86-64 only. */
#define _GNU_SOURCE
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096, CALLS = 100 };
int in_text(void);
__asm__(".text\n.p2align 12\nin_text: mov $0, %eax; ret\n.p2align 12");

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
    return sum != 25 * CALLS;
}
