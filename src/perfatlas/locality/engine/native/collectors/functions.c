/* The module's functions that keep no state of their own. They run without the GIL. */
#include "../module.h"

#include "../accesses.h"
#include "level.h"

enum { CACHE_LINE_BITS = 6, LOOK_BACK = 16, STRIDE_CLASSES = 18, STRIDE_STEP = 251 };

/* A cache whose tags lie in a buffer of Python's. False, with an exception, if that holds no whole set. */
static bool level_from(Level *level, const Py_buffer *tags, Py_ssize_t ways) {
    size_t sets = ways > 0 ? words_in(tags) / ((size_t)ways + 1) : 0;
    *level = (Level){tags->buf, sets, (size_t)ways};
    return sets || refuse("a cache needs a set and a way");
}

static PyObject *simulate_level(PyObject *Py_UNUSED(module), PyObject *args) {
    Py_buffer tags, lines, missed;
    Py_ssize_t ways;
    Level level;
    if (!PyArg_ParseTuple(args, "w*ny*w*", &tags, &ways, &lines, &missed)) return NULL;
    bool done = level_from(&level, &tags, ways) && holds(&missed, words_in(&lines), 1);
    if (done) {
        PyThreadState *thread = PyEval_SaveThread();
        level_simulate(level, lines.buf, words_in(&lines), missed.buf);
        PyEval_RestoreThread(thread);
    }
    PyBuffer_Release(&tags);
    PyBuffer_Release(&lines);
    PyBuffer_Release(&missed);
    return none_if(done);
}

/* Writes as many of the lines as there is `room` for, and returns the number of them all. */
static size_t write_lines(Accesses accesses, size_t count, loose_u64 *lines, size_t room) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t last = last_line_at(accesses, i, CACHE_LINE_BITS);
        for (uint64_t line = address_at(accesses, i) >> CACHE_LINE_BITS; line <= last; line++, total++)
            if (LIKELY(total < room)) lines[total] = line;
    }
    return total;
}

static PyObject *touched_lines(PyObject *Py_UNUSED(module), PyObject *args) {
    Py_buffer words, sizes, lines;
    int packed;
    size_t total = 0;
    if (!PyArg_ParseTuple(args, "y*z*pw*", &words, &sizes, &packed, &lines)) return NULL;
    bool done = !sizes.buf || holds(&sizes, words_in(&words), sizeof(uint32_t));
    if (done) {
        PyThreadState *thread = PyEval_SaveThread();
        Accesses accesses = {words.buf, sizes.buf, packed};
        total = write_lines(accesses, words_in(&words), lines.buf, words_in(&lines));
        PyEval_RestoreThread(thread);
    }
    PyBuffer_Release(&words);
    PyBuffer_Release(&sizes);
    PyBuffer_Release(&lines);
    return done ? PyLong_FromSize_t(total) : NULL;
}

/* The bit length of the bytes from access `i` to the nearest of those just before it. */
static size_t stride_class(Accesses accesses, size_t i) {
    uint64_t address = address_at(accesses, i), nearest = PACKED_ADDRESS_MASK;
    for (size_t back = 1; back <= LOOK_BACK; back++) {
        uint64_t other = address_at(accesses, i - back);
        nearest = min_size(nearest, address > other ? address - other : other - address);
    }
    return min_size(bit_length(nearest), STRIDE_CLASSES - 1);
}

/* Strides are sampled at a prime step, which falls in with no loop's period but its own multiples. */
static PyObject *count_patterns(PyObject *Py_UNUSED(module), PyObject *args) {
    Py_buffer records, strides;
    uint64_t writes = 0;
    if (!PyArg_ParseTuple(args, "y*w*", &records, &strides)) return NULL;
    bool done = holds(&strides, STRIDE_CLASSES, sizeof(uint64_t));
    if (done) {
        PyThreadState *thread = PyEval_SaveThread();
        Accesses accesses = {records.buf, NULL, true};
        size_t count = words_in(&records);
        for (size_t i = 0; i < count; i++) writes += accesses.words[i] >> PACKED_WRITE_BIT;
        for (size_t i = LOOK_BACK; i < count; i += STRIDE_STEP)
            ((loose_u64 *)strides.buf)[stride_class(accesses, i)]++;
        PyEval_RestoreThread(thread);
    }
    PyBuffer_Release(&records);
    PyBuffer_Release(&strides);
    return done ? PyLong_FromUnsignedLongLong(writes) : NULL;
}

static PyMethodDef functions[] = {
    {"simulate_level", simulate_level, METH_VARARGS, NULL},
    {"touched_lines", touched_lines, METH_VARARGS, NULL},
    {"count_patterns", count_patterns, METH_VARARGS, NULL},
    {0},
};

int add_collectors(PyObject *module) {
    return PyModule_AddFunctions(module, functions) < 0 ? -1 : PyModule_AddIntMacro(module, STRIDE_CLASSES);
}
