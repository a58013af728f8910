/* Programs with known accesses. Sweeping N words P times makes N * (P - 1) reuses at a distance of N - 1. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef WITH_MPI
#include <mpi.h>
#endif

enum { MOST_WORDS = 1 << 20, PASSES = 3 };
static _Alignas(64) volatile uint64_t words[MOST_WORDS];

/* The loads are dead, which a tracer must not take for absent. */
__attribute__((noinline)) static void *sweep(void *count) {
    for (int pass = 0; pass < PASSES; pass++)
        for (long index = 0; index < (long)count; index++) (void)words[index];
    return NULL;
}

static void sweep_in_threads(long count) {
    pthread_t first, second, third;
    pthread_create(&first, NULL, sweep, (void *)(count + 100));
    pthread_create(&second, NULL, sweep, (void *)(count + 200));
    pthread_join(first, NULL);
    pthread_join(second, NULL);
    pthread_create(&third, NULL, sweep, (void *)(count + 300)); /* gets the slot of one that has ended */
    pthread_join(third, NULL);
}

int main(int count, char **arguments) {
    const char *mode = arguments[1];
    long size = count > 2 ? atol(arguments[2]) : 0;
#define MODE(name) (!strcmp(mode, name))
#ifdef WITH_MPI
    int rank;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    sweep((void *)(size + 100 * rank));
    return MPI_Finalize();
#endif
    if (MODE("sweep")) sweep((void *)size);
    if (MODE("threads")) sweep_in_threads(size);
    if (MODE("fork") || MODE("orphan")) {
        sweep((void *)size);
        if (fork() == 0) {
            if (MODE("orphan")) usleep(300000);
            syscall(436, 3, 0x7fffffff, 0); /* close_range, as Python calls it before an exec */
            for (int descriptor = 3; descriptor < 1024; descriptor++) close(descriptor);
            sweep((void *)(size + 100));
            _exit(0);
        }
        if (MODE("fork")) wait(NULL);
    }
    if (MODE("exec")) {
        sweep((void *)(size + 100));
        execl("/no/such/program", "none", NULL);
        execle(arguments[0], arguments[0], "sweep", arguments[2], NULL, (char *[]){NULL});
    }
    if (MODE("spawn")) {
        pid_t child;
        posix_spawn(&child, arguments[0], NULL, NULL, (char *[]){arguments[0], "sweep", arguments[2], NULL}, NULL);
        wait(NULL);
        sweep((void *)(size + 100));
    }
    if (MODE("kill-child") || MODE("idle-child")) {
        pid_t child = fork();
        if (child == 0) pause();
        usleep(200000);
        if (MODE("kill-child")) kill(child, SIGKILL);
        printf("%d\n", child);
    }
    if (MODE("fail")) return fputs("no such input\n", stderr), 3;
    if (MODE("crash")) *(volatile int *)8 = 0;
    if (MODE("hang")) pause();
    if (MODE("killed") && fork() == 0) return kill(getppid(), SIGKILL);
    if (MODE("killed")) pause();
    while (MODE("endless")) sweep((void *)size);
#ifdef __x86_64__
    if (MODE("avx512")) __asm__ volatile(".byte 0x62, 0xf1, 0x7d, 0x48, 0xef, 0xc0");
#endif
    return 0;
}
