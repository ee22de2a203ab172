/* lockstep._core: the public C API as Python functions, which _core.pyi lists. Each handle is a
 * capsule that destroys what it holds, each report is JSON text, and each call that may take long
 * releases the GIL. */
#ifndef PYTHON_EXTENSION_CORE_H
#define PYTHON_EXTENSION_CORE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdatomic.h>

#include "lockstep/lockstep.h"

#define FUNCTION(name) \
    static PyObject *name(PyObject *module __attribute__((unused)), PyObject *args)
#define METHOD(name)                    \
    {                                   \
#name, name, METH_VARARGS, NULL \
    }

#define WITHOUT_GIL(statement)                            \
    do {                                                  \
        PyThreadState *const state = PyEval_SaveThread(); \
        statement;                                        \
        PyEval_RestoreThread(state);                      \
    } while (0)

/* Each ends with {0}. */
extern PyMethodDef settings_functions[], data_functions[], column_functions[],
    estimator_functions[], model_functions[], prediction_functions[], process_functions[],
    graph_functions[], recommendation_functions[];

/* Raises the exception for the error, and gives NULL. The settings, which may be NULL, add the
 * place in any job file. */
PyObject *raise_error(ls_error *err, const ls_settings *settings);

/* A report as bytes of JSON. */
PyObject *json_of(const ls_report *report);

/* What most calls end with: the report, which is then destroyed, or else the error. */
PyObject *give_report(ls_status status, ls_report *report, ls_error *err,
                      const ls_settings *settings);

/* Converters for "O&". None gives a NULL ls_data. */
int to_settings(PyObject *capsule, ls_settings **out);
int to_data(PyObject *capsule, ls_data **out);
int to_model(PyObject *capsule, ls_model **out);

/* Whether `cancel` has been called on the data. It needs no GIL to read. */
const atomic_bool *cancellation_of(PyObject *capsule);

/* Has the data keep an object alive for as long as it lasts. False sets an exception. */
bool keep_with_data(PyObject *data, PyObject *owner);

/* Gives a model's capsule, or else the error. The model keeps `parent`, unless NULL, alive. */
PyObject *give_model(ls_status status, ls_model *model, PyObject *parent, ls_error *err,
                     const ls_settings *settings);

/* Its context is a lockstep._graph.Builder. It takes the GIL. */
ls_model_fn call_model_fn;

#endif
