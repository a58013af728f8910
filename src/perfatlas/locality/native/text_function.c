/* The Python function parse_text. */
#include "module.h"

#include "text.h"

static bool is_parsable(int syntax, const Py_buffer *text, const Py_buffer *addresses, const Py_buffer *sizes) {
    size_t length = (size_t)text->len, room = length / MIN_BYTES_PER_ACCESS;
    return syntax >= 0 && syntax < SYNTAX_COUNT && (!length || ((const char *)text->buf)[length - 1] == '\n') &&
           (size_t)addresses->len >= room * sizeof(uint64_t) && (size_t)sizes->len >= room * sizeof(uint32_t);
}

static PyObject *parse(PyObject *Py_UNUSED(module), PyObject *args) {
    int syntax;
    Py_buffer text, addresses, sizes;
    if (!PyArg_ParseTuple(args, "iy*w*w*", &syntax, &text, &addresses, &sizes)) return NULL;
    PyObject *result = NULL;
    if (is_parsable(syntax, &text, &addresses, &sizes)) {
        Parsed parsed = {.addresses = addresses.buf, .sizes = sizes.buf};
        PyThreadState *thread = PyEval_SaveThread();
        parse_text((Syntax)syntax, text.buf, (size_t)text.len, &parsed);
        PyEval_RestoreThread(thread);
        result = Py_BuildValue("nnnnnn", (Py_ssize_t)parsed.bytes, (Py_ssize_t)parsed.lines,
                               (Py_ssize_t)parsed.accesses, (Py_ssize_t)parsed.records,
                               (Py_ssize_t)parsed.skipped, (Py_ssize_t)parsed.records_at_end);
    } else {
        PyErr_SetString(PyExc_ValueError, "parse_text needs a syntax, whole lines and room for the accesses");
    }
    PyBuffer_Release(&text);
    PyBuffer_Release(&addresses);
    PyBuffer_Release(&sizes);
    return result;
}

static PyMethodDef functions[] = {{"parse_text", parse, METH_VARARGS, NULL}, {0}};

int add_text_parser(PyObject *module) {
    bool failed = PyModule_AddFunctions(module, functions) || PyModule_AddIntMacro(module, SYNTAX_PIN) ||
                  PyModule_AddIntMacro(module, SYNTAX_PIN_SIZED) ||
                  PyModule_AddIntMacro(module, SYNTAX_LACKEY) || PyModule_AddIntMacro(module, SYNTAX_DINERO) ||
                  PyModule_AddIntMacro(module, SYNTAX_DINERO_COMMENTED) ||
                  PyModule_AddIntMacro(module, SYNTAX_MEMTRACE) ||
                  PyModule_AddIntMacro(module, MIN_BYTES_PER_ACCESS);
    return failed ? -1 : 0;
}
