/* Markers for perfatlas. With --markers, only what runs between perfatlas_begin() and perfatlas_end() is
 * counted, in all threads. Pairs may repeat and nest. Without a tracer, each costs one system call.
 *
 * This header is under the MIT licence: copy it into your program. */
#ifndef PERFATLAS_H
#define PERFATLAS_H

#include <errno.h>
#include <unistd.h>

/* The tracer watches for close() on two descriptors that cannot exist. */
static __inline__ void perfatlas_mark_(int marker) {
    int error = errno;
    __asm__ __volatile__("" : : : "memory");
    close(marker);
    __asm__ __volatile__("" : : : "memory");
    errno = error;
}

static __inline__ void perfatlas_begin(void) { perfatlas_mark_(-0x70617401); }
static __inline__ void perfatlas_end(void) { perfatlas_mark_(-0x70617402); }

#endif
