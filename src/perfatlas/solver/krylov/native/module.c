/* The Python face of the solver. _native.pyi describes each function; krylov.py and operands.py call them. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "gmres.h"

enum { START, COLUMN, VALUE, RIGHT_SIDE, SOLUTION, ARRAYS };
static const char CAPSULE_NAME[] = "perfatlas.solver.Run";

typedef struct {
    Gmres gmres;
    Py_buffer arrays[ARRAYS];
    PyObject *external;
    bool busy;   /* guarded by the GIL */
    bool raised; /* the external preconditioner left an exception */
} Run;

/* The run that this thread is working on, for `interrupted`. */
static _Thread_local Run *current;

static bool interrupted(void)
{
    Run *run = current;
    PyGILState_STATE gil = PyGILState_Ensure();
    bool stop = run->raised || PyErr_CheckSignals() < 0;
    PyGILState_Release(gil);
    current = run; /* a signal handler may have solved something itself */
    return stop;
}

/* Bytes objects carry the vectors, so that nothing that Python keeps can point into the run's memory. */
static void call_external(void *context, const double *v, double *z)
{
    Run *run = context;
    Py_ssize_t size = run->gmres.space.n * (Py_ssize_t)sizeof(double);
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *answer = run->raised ? NULL : PyObject_CallFunction(run->external, "y#", v, size);
    if (answer && PyBytes_Check(answer) && PyBytes_Size(answer) == size) {
        memcpy(z, PyBytes_AsString(answer), (size_t)size);
    } else {
        if (answer)
            PyErr_SetString(PyExc_ValueError, "the preconditioner must return one real number per row");
        run->raised = true;
        for (int32_t i = 0; i < run->gmres.space.n; i++)
            z[i] = NAN; /* ends the run as a breakdown */
    }
    Py_XDECREF(answer);
    PyGILState_Release(gil);
    current = run;
}

static void free_run(Run *run)
{
    gmres_free(&run->gmres);
    for (int i = 0; i < ARRAYS; i++)
        PyBuffer_Release(&run->arrays[i]);
    Py_XDECREF(run->external);
    free(run);
}

static void free_capsule(PyObject *capsule) { free_run(PyCapsule_GetPointer(capsule, CAPSULE_NAME)); }

static Watch watch_for(double seconds)
{
    double now = seconds_now();
    return (Watch){now + seconds, now + POLL_SECONDS, interrupted};
}

static PyThreadState *enter(Run *run)
{
    run->busy = true;
    current = run;
    return PyEval_SaveThread();
}

/* Takes the GIL back. False if an exception is now set. */
static bool leave(Run *run, PyThreadState *thread)
{
    PyEval_RestoreThread(thread);
    run->busy = run->raised = false;
    if (run->gmres.status == NO_MEMORY && !PyErr_Occurred())
        PyErr_NoMemory();
    return !PyErr_Occurred();
}

static Run *idle_run(PyObject *capsule)
{
    Run *run = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    if (run && run->busy) {
        PyErr_SetString(PyExc_RuntimeError, "this run is already in use");
        return NULL;
    }
    return run;
}

static bool hold_arrays(Run *run, PyObject *const *objects, int count)
{
    for (int i = 0; i < count; i++) {
        Py_buffer *array = &run->arrays[i];
        if (PyObject_GetBuffer(objects[i], array, i == SOLUTION ? PyBUF_WRITABLE : PyBUF_SIMPLE) < 0)
            return false;
        Py_ssize_t size = i < VALUE ? sizeof(int32_t) : sizeof(double);
        if (array->itemsize != size || (array->len > 0 && (uintptr_t)array->buf % (size_t)size)) {
            PyErr_SetString(PyExc_BufferError, "arrays must be aligned, and hold int32 or float64");
            return false;
        }
    }
    return true;
}

static int64_t length(const Run *run, int array) { return run->arrays[array].len / run->arrays[array].itemsize; }

static Flaw inspect_matrix(Run *run, int64_t n, bool values_too)
{
    const Py_buffer *arrays = run->arrays;
    int64_t stored = length(run, VALUE);
    if (n < 0 || n >= INT32_MAX || length(run, START) != n + 1 || length(run, COLUMN) != stored)
        return MALFORMED;
    run->gmres.matrix = (Csr){(int32_t)n, arrays[START].buf, arrays[COLUMN].buf, arrays[VALUE].buf};
    return csr_inspect(&run->gmres.matrix, stored, values_too);
}

static Flaw inspect_system(Run *run, bool from_zero)
{
    const Py_buffer *arrays = run->arrays;
    int64_t n = length(run, SOLUTION);
    /* A residual that passes proves the values finite, so the fast path has them checked only if it fails. */
    bool values_too = run->gmres.options.spmv != AUTO;
    Flaw flaw = length(run, RIGHT_SIDE) == n ? inspect_matrix(run, n, values_too) : MALFORMED;
    if (flaw != SOUND)
        return flaw;
    bool finite = all_finite(arrays[RIGHT_SIDE].buf, n) && (from_zero || all_finite(arrays[SOLUTION].buf, n));
    return finite ? SOUND : NOT_FINITE;
}

static PyObject *inspect(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *arrays[ARRAYS];
    long long n;
    if (!PyArg_ParseTuple(arguments, "OOOL", &arrays[START], &arrays[COLUMN], &arrays[VALUE], &n))
        return NULL;
    Run *run = calloc(1, sizeof *run);
    if (!run)
        return PyErr_NoMemory();
    PyObject *flaw = hold_arrays(run, arrays, VALUE + 1) ? PyLong_FromLong(inspect_matrix(run, n, true)) : NULL;
    free_run(run);
    return flaw;
}

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *arrays[ARRAYS], *external;
    int from_zero, preconditioner, spmv, restart, threads, keep_history;
    long long max_cycles, max_setup_work;
    double rtol, seconds;
    if (!PyArg_ParseTuple(arguments, "OOOOOpiOiidLidLp", &arrays[START], &arrays[COLUMN], &arrays[VALUE],
                          &arrays[RIGHT_SIDE], &arrays[SOLUTION], &from_zero, &preconditioner, &external, &spmv,
                          &restart, &rtol, &max_cycles, &threads, &seconds, &max_setup_work, &keep_history))
        return NULL;
    if (preconditioner < 0 || preconditioner >= PRECONDITIONER_KINDS || spmv < 0 || spmv >= SPMV_KINDS ||
        restart < 1 || restart > MAX_RESTART || threads < 1 || !(rtol >= 0))
        return PyErr_Format(PyExc_ValueError, "an option is out of range");
    Run *run = calloc(1, sizeof *run);
    if (!run)
        return PyErr_NoMemory();
    run->external = Py_NewRef(external);
    run->gmres.options = (Options){preconditioner, spmv, restart,      threads,       max_cycles,
                                   max_setup_work, rtol, keep_history, call_external, run};
    PyObject *result = NULL;
    if (hold_arrays(run, arrays, ARRAYS)) {
        PyThreadState *thread = enter(run);
        Watch watch = watch_for(seconds);
        Flaw flaw = inspect_system(run, from_zero);
        if (flaw == SOUND)
            gmres_start(&run->gmres, run->arrays[RIGHT_SIDE].buf, run->arrays[SOLUTION].buf, from_zero, &watch);
        if (leave(run, thread))
            result = flaw == SOUND ? PyCapsule_New(run, CAPSULE_NAME, free_capsule) : PyLong_FromLong(flaw);
    }
    if (!result || !PyCapsule_CheckExact(result))
        free_run(run);
    return result;
}

static PyObject *advance(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *capsule;
    long long steps;
    double seconds;
    int settle;
    Run *run;
    if (!PyArg_ParseTuple(arguments, "OLdp", &capsule, &steps, &seconds, &settle) || !(run = idle_run(capsule)))
        return NULL;
    Gmres *gmres = &run->gmres;
    PyThreadState *thread = enter(run);
    Watch watch = watch_for(seconds);
    Status pause = gmres_advance(gmres, steps, &watch);
    if (settle && pause != INTERRUPTED)
        gmres_settle(gmres);
    if (!leave(run, thread))
        return NULL;
    double residual = relative(gmres, gmres->best_residual);
    return Py_BuildValue("iLdi", (int)gmres->status, (long long)gmres->iterations, residual,
                         (int)gmres->factors.failed_row);
}

static PyObject *history(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    Run *run = idle_run(capsule);
    if (!run)
        return NULL;
    const Gmres *gmres = &run->gmres;
    int64_t count = gmres->iterations < gmres->history_capacity ? gmres->iterations + 1 : gmres->history_capacity;
    return PyBytes_FromStringAndSize((const char *)gmres->history, count * (Py_ssize_t)sizeof(double));
}

static PyObject *setup_work(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    Run *run = idle_run(capsule);
    return run ? PyLong_FromLongLong(run->gmres.factors.work) : NULL;
}

static PyObject *use_avx2(PyObject *Py_UNUSED(module), PyObject *wanted)
{
    return PyBool_FromLong(team_use_avx2(wanted == Py_True));
}

static PyMethodDef functions[] = {
    {"inspect", inspect, METH_VARARGS, NULL},
    {"setup_work", setup_work, METH_O, NULL},
    {"start", start, METH_VARARGS, NULL},
    {"advance", advance, METH_VARARGS, NULL},
    {"history", history, METH_O, NULL},
    {"use_avx2", use_avx2, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};

PyMODINIT_FUNC PyInit__native(void)
{
    static struct PyModuleDef definition = {
        PyModuleDef_HEAD_INIT, .m_name = "perfatlas.solver._native", .m_size = -1, .m_methods = functions};
    team_initialise();
    return PyModule_Create(&definition);
}
