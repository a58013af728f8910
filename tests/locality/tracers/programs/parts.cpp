// Parts of a run, and data, with known accesses: `touch` reads each of its words once.
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "perfatlas.h"

#define CALLED __attribute__((noipa))

long table[3000];
int counter, neighbour;

CALLED void touch(const volatile long *words, long count) {
    for (long index = 0; index < count; index++) (void)words[index]; // the line that reads
}

namespace grid {
template <class Size> CALLED void recurse(Size depth) {
    touch(table, 1000);
    if (depth) recurse(depth - 1);
    touch(table, 1000);
}
} // namespace grid

CALLED void tail_call() { touch(table, 2000); }

CALLED void throws() {
    touch(table, 3000);
    throw 1;
}

CALLED void in_threads(int passes) {
    auto work = [=] { for (int pass = 0; pass < passes; pass++) touch(table, 3000); };
    std::thread first(work), second(work);
    first.join(), second.join();
}

CALLED void *xmalloc(size_t bytes) {
    void *block = malloc(bytes);
    return block ? block : (abort(), block);
}

CALLED void allocate_and_touch() {
    long *first = (long *)malloc(8000); // 1000 words
    touch(first, 1000);
    free(first);
    long *reused = (long *)calloc(1000, 8); // 900 words
    touch(reused, 900);
    void *aligned;
    if (!posix_memalign(&aligned, 64, 8 << 20)) touch((long *)aligned, 100000); // 100000 words
    touch(new long[700], 700); // 700 words
    touch((long *)xmalloc(4800), 600); // wrapped
    long local[5000];
    touch(local, 5000);
    touch(table, 3000);
    for (int pass = 0; pass < 50; pass++) (void)*(volatile int *)&counter;
    (void)*(volatile int *)&neighbour;
}

int main(int count, char **arguments) {
    std::string mode = count > 1 ? arguments[1] : "";
    if (mode == "data") return allocate_and_touch(), 0;
    if (mode == "threads") return in_threads(atoi(arguments[2])), 0;
    for (int pass = 0; mode == "long" && pass < 4000; pass++) touch(table, 3000);
    for (int pass = 0; pass < 2; pass++) {
        touch(table, 3000);
        grid::recurse(2);
        tail_call();
        try {
            throws();
        } catch (int) {
        }
        perfatlas_begin();
        perfatlas_begin();
        touch(table, 1500);
        perfatlas_end();
        touch(table, 500);
        perfatlas_end();
    }
    touch(table, 3000);
}
