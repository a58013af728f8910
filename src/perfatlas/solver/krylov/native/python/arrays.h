/* Python's arrays as C sees them. A function that fails has set an exception. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "base/watch.h"
#include "matrix/csr.h"

/* Keeps arrays alive and in place until it is released. */
typedef struct {
    struct Held *newest;
} Holder;

enum { ANY_LENGTH = -1, SQUARE = -1 };

/* The `*length` items of `size` bytes in `array`, or NULL. ANY_LENGTH is replaced by their number. */
void *hold(Holder *holder, PyObject *array, size_t size, bool writable, int64_t *length);

static inline double *hold_vector(Holder *holder, PyObject *array, bool writable, int64_t length)
{
    return hold(holder, array, sizeof(double), writable, &length);
}

typedef enum { ONLY_LENGTHS, INDICES, INDICES_AND_VALUES } Scrutiny;

/* `arrays` is the tuple (indptr, indices, data). `flaw` gets what the scrutiny finds. */
bool hold_matrix(Holder *holder, PyObject *arrays, int64_t columns, Scrutiny scrutiny, Csr *matrix, Flaw *flaw);

void release(Holder *holder);

/* Ends work that has released the GIL after `seconds`, or once a signal's handler has raised. */
Watch watch_signals(double seconds);

/* The module's functions, by subject. */
extern PyMethodDef SOLVER_FUNCTIONS[], CHECK_FUNCTIONS[], LOOP_FUNCTIONS[], FRONTAL_FUNCTIONS[];
