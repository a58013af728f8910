/* The parts of the Python module. Each adds its names, and returns -1 with an exception if it cannot. */
#ifndef PERFATLAS_MODULE_H
#define PERFATLAS_MODULE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

int add_engine(PyObject *module);
int add_text_parser(PyObject *module);

#endif
