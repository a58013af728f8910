/* How a solve ends, and the clock that can end it early. */
#pragma once

#include <stdbool.h>
#include <time.h>

/* After RUNNING, the order is that of STATUSES in names.py. The last two become Python exceptions. */
typedef enum {
    RUNNING,
    CONVERGED,
    SETUP_FAILED,
    BREAKDOWN,
    STAGNATED,
    RESTART_LIMIT,
    TIME_LIMIT,
    NO_MEMORY,
    INTERRUPTED,
} Status;

#define POLL_SECONDS 0.05

typedef struct {
    double deadline, next_poll;
    bool (*interrupted)(void);
} Watch;

static inline double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* RUNNING, TIME_LIMIT or INTERRUPTED. Asking about interrupts takes the GIL, so it is done rarely. */
static inline Status watch_check(Watch *watch)
{
    double now = seconds_now();
    if (now >= watch->next_poll) {
        watch->next_poll = now + POLL_SECONDS;
        if (watch->interrupted())
            return INTERRUPTED;
    }
    return now >= watch->deadline ? TIME_LIMIT : RUNNING;
}
