void *mallocx(unsigned long bytes, int flags);
void *rallocx(void *block, unsigned long bytes, int flags);

int main(void) {
    volatile long *keys = mallocx(8 * 2000, 0);                   // keys
    volatile long *ranks = rallocx(mallocx(8, 0), 8 * 7000, 0); // ranks
    for (int index = 0; index < 2000; index++) keys[index] = index;
    for (int index = 0; index < 7000; index++) ranks[index] = index;
}
