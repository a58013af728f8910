/* Starts 64 threads that all sweep one array of 1 MiB, and are alive together. */
#include <pthread.h>

enum { THREADS = 64, BYTES = 1 << 20, STACK_BYTES = 1 << 16 };
static pthread_barrier_t barrier;
static volatile char cells[BYTES];

static void *sweep(void *unused) {
    for (int index = 0; index < BYTES; index += 32) (void)cells[index];
    pthread_barrier_wait(&barrier);
    return unused;
}

int main(void) {
    pthread_t threads[THREADS];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_barrier_init(&barrier, 0, THREADS);
    for (int index = 0; index < THREADS; index++) pthread_create(&threads[index], &attributes, sweep, 0);
    for (int index = 0; index < THREADS; index++) pthread_join(threads[index], 0);
}
