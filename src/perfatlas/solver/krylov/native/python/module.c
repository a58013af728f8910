/* The Python face of the kernels. _native.pyi describes each function. */
#include "python/arrays.h"

static PyObject *use_avx2(PyObject *Py_UNUSED(module), PyObject *wanted)
{
    return PyBool_FromLong(team_use_avx2(wanted == Py_True));
}

PyMODINIT_FUNC PyInit__native(void)
{
    static PyMethodDef functions[] = {{"use_avx2", use_avx2, METH_O, NULL}, {NULL, NULL, 0, NULL}};
    static struct PyModuleDef definition = {
        PyModuleDef_HEAD_INIT, .m_name = "perfatlas.solver._native", .m_size = -1, .m_methods = functions};
    team_initialise();
    PyObject *module = PyModule_Create(&definition);
    PyMethodDef *subjects[] = {SOLVER_FUNCTIONS, CHECK_FUNCTIONS, LOOP_FUNCTIONS, FRONTAL_FUNCTIONS, NULL};
    for (PyMethodDef **subject = subjects; module && *subject; subject++)
        if (PyModule_AddFunctions(module, *subject))
            Py_CLEAR(module);
    return module;
}
