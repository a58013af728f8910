/* A program whose accesses are known, for `perfatlas doctor`: it reads WORDS words in order, PASSES times.
 *
 * Every read after the first pass has seen each of the other words once since its last use, so its reuse
 * distance in addresses is exactly WORDS - 1. Built with optimisation, the loop touches nothing else. */
#include <stdint.h>

static volatile uint64_t words[WORDS];

int main(void) {
    uint64_t sum = 0;
    for (int pass = 0; pass < PASSES; pass++)
        for (int index = 0; index < WORDS; index++) sum += words[index];
    return sum != 0;
}
