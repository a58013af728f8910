/* Arrays that come about in every way. The comment on a line gives the number of words that it touches. */
#define _GNU_SOURCE
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define APART __attribute__((noipa))

typedef struct Node {
    struct Node *left, *right;
} Node;

static jmp_buf way_out;
static long table[1100]; // declared

APART static void touch(volatile long *words, long count) {
    for (long index = 0; index < count; index++) words[index] = index;
}

APART static void *obtain(size_t bytes) {
    void *block = 0;
    if (posix_memalign(&block, 4096, bytes)) abort();
    return block;
}

/* Its stack is aligned, and has a size that only the run tells. */
APART static long *make(long words) {
    _Alignas(64) volatile char scratch[64], more[words % 7 + 1];
    scratch[0] = more[0] = 0;
    long *block = obtain(8 * words);
    scratch[1] = 0;
    return block;
}

APART static Node *grow(int depth) {
    Node *node = malloc(sizeof *node); // nodes
    node->left = depth ? grow(depth - 1) : 0;
    node->right = depth ? grow(depth - 1) : 0;
    return node;
}

APART static int compare(const void *left, const void *right) {
    return strcmp(left, right) | 1; // compares
}

APART static int leave(const void *left, const void *right) { longjmp(way_out, 1); }

int main(void) {
    long *first = make(1200);                         // 1200 words
    long *second = make(1300);                        // 1300 words
    long *one = malloc(8 * 400), *two = malloc(8 * 500); // two on a line
    touch(first, 1200);
    touch(second, 1300);
    touch(one, 400);
    touch(two, 500);
    touch(table, 1100);
    grow(5);

    long *log = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    log = mremap(log, 4096, 8 * 9000, MREMAP_MAYMOVE); // 9000 words
    touch(log, 9000);

    char *used = malloc(100000); // freed
    touch((long *)used, 10);
    free(used);
    char *cleared = calloc(1000, 100); // cleared
    if (!setjmp(way_out)) qsort(cleared, 2, 8, leave);
    qsort(cleared, 500, 8, compare); // sorts
    volatile size_t bytes = 40000;
    memcpy(cleared, log, bytes); // copies
    touch((long *)cleared, 1);
}
