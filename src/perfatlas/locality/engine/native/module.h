/* The parts of the Python module. Each adds its names, and returns -1 with an exception if it cannot. */
#ifndef PERFATLAS_MODULE_H
#define PERFATLAS_MODULE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "collectors/ledger.h"

int add_engine(PyObject *module);
int add_collectors(PyObject *module);
int add_machine(PyObject *module);
int add_text_parser(PyObject *module);

static inline bool refuse(const char *message) {
    PyErr_SetString(PyExc_ValueError, message);
    return false;
}

static inline PyObject *none_if(bool done) { return done ? Py_NewRef(Py_None) : NULL; }

static inline size_t words_in(const Py_buffer *buffer) { return (size_t)buffer->len / sizeof(uint64_t); }

static inline bool holds(const Py_buffer *buffer, size_t count, size_t item_size) {
    return (size_t)buffer->len == count * item_size || refuse("a buffer has the wrong length");
}

static inline PyObject *ledger_bytes(const Ledger *ledger) {
    if (!ledger->row_count) return PyBytes_FromStringAndSize("", 0);
    size_t bytes = ledger->row_count * ledger->width * sizeof(uint64_t);
    return PyBytes_FromStringAndSize((const char *)ledger_row(ledger, ledger->width), (Py_ssize_t)bytes);
}

#endif
