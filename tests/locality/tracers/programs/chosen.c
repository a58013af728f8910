/* Functions whose code is chosen at load time. `fill` writes 1,000 words, and `memcpy` copies 64 KiB. */
#include <string.h>

char from[1 << 16], to[1 << 16];
volatile long cells[1000];

__attribute__((noipa)) static void plain(void) {
    for (int index = 0; index < 1000; index++) cells[index] = index;
}

static void (*choose(void))(void) { return plain; }
void fill(void) __attribute__((ifunc("choose")));

int main(void) {
    memmove(to, from, 0); /* so that code which memcpy shares has run before memcpy is bound */
    fill();
    memcpy(to, from, sizeof to);
}
