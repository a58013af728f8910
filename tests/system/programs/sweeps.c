/* Four threads each sweep 768 KiB of their own, a line at a time. */
#include <pthread.h>

enum { THREADS = 4, BYTES = 768 << 10, LINE = 64, SWEEPS = 30 };
static volatile char data[THREADS][BYTES];
static pthread_barrier_t start;

static void *sweep(void *part) {
    pthread_barrier_wait(&start);
    for (int round = 0; round < SWEEPS; round++)
        for (int at = 0; at < BYTES; at += LINE) data[(long)part][at] = 1;
    return 0;
}

int main(void) {
    pthread_t threads[THREADS];
    pthread_barrier_init(&start, 0, THREADS);
    for (long part = 0; part < THREADS; part++) pthread_create(&threads[part], 0, sweep, (void *)part);
    for (long part = 0; part < THREADS; part++) pthread_join(threads[part], 0);
}
