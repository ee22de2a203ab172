/* Settings, and the calls that need nothing else. */
#include "core.h"

static const char kind[] = "lockstep.settings";

int to_settings(PyObject *capsule, ls_settings **out)
{
    return (*out = PyCapsule_GetPointer(capsule, kind)) != NULL;
}

static void destroy(PyObject *capsule)
{
    ls_settings_destroy(PyCapsule_GetPointer(capsule, kind));
}

FUNCTION(create_settings)
{
    (void)args;
    ls_settings *settings = ls_settings_create();
    PyObject *capsule = settings ? PyCapsule_New(settings, kind, destroy) : PyErr_NoMemory();
    if (!capsule) ls_settings_destroy(settings);
    return capsule;
}

FUNCTION(set_option)
{
    ls_settings *settings = NULL;
    const char *name = NULL, *text = NULL;
    int adds = 0;
    if (!PyArg_ParseTuple(args, "O&syp", to_settings, &settings, &name, &text, &adds)) return NULL;
    (adds ? ls_settings_add : ls_settings_set)(settings, name, text);
    ls_error err;
    return ls_settings_check(settings, &err) == LS_OK ? Py_NewRef(Py_None)
                                                      : raise_error(&err, NULL);
}

FUNCTION(load_job)
{
    ls_settings *settings = NULL;
    const char *path = NULL, *command = NULL;
    if (!PyArg_ParseTuple(args, "O&yz", to_settings, &settings, &path, &command)) return NULL;
    ls_report *keys = NULL;
    ls_error err;
    ls_status status = LS_OK;
    WITHOUT_GIL(status = ls_settings_load(settings, path, command, &keys, &err));
    return give_report(status, keys, &err, NULL);
}

FUNCTION(describe_settings)
{
    (void)args;
    ls_report *report = NULL;
    ls_error err;
    const ls_status status = ls_settings_describe(&report, &err);
    return give_report(status, report, &err, NULL);
}

FUNCTION(nearest_name)
{
    const char *name = NULL;
    PyObject *candidates = NULL;
    if (!PyArg_ParseTuple(args, "sO!", &name, &PyTuple_Type, &candidates)) return NULL;
    const Py_ssize_t count = PyTuple_Size(candidates);
    const char **names = PyMem_Calloc((size_t)count + 1, sizeof *names);
    if (!names) return PyErr_NoMemory();
    bool whole = true;
    for (Py_ssize_t i = 0; whole && i < count; i++)
        whole = (names[i] = PyUnicode_AsUTF8AndSize(PyTuple_GetItem(candidates, i), NULL)) != NULL;
    PyObject *nearest =
        whole ? Py_BuildValue("z", ls_nearest_name(name, names, (size_t)count)) : NULL;
    PyMem_Free((void *)names);
    return nearest;
}

static PyObject *describe(PyObject *args,
                          ls_status (*call)(const ls_settings *, ls_report **, ls_error *))
{
    ls_settings *settings = NULL;
    if (!PyArg_ParseTuple(args, "O&", to_settings, &settings)) return NULL;
    ls_report *report = NULL;
    ls_error err;
    ls_status status = LS_OK;
    WITHOUT_GIL(status = call(settings, &report, &err));
    return give_report(status, report, &err, settings);
}

FUNCTION(describe_task)
{
    return describe(args, ls_task_describe);
}

FUNCTION(describe_devices)
{
    return describe(args, ls_devices_describe);
}

FUNCTION(import_tensorflow)
{
    ls_settings *settings = NULL;
    const char *path = NULL;
    if (!PyArg_ParseTuple(args, "yO&", &path, to_settings, &settings)) return NULL;
    ls_report *report = NULL;
    ls_error err;
    ls_status status = LS_OK;
    WITHOUT_GIL(status = ls_import(path, settings, &report, &err));
    return give_report(status, report, &err, settings);
}

PyMethodDef settings_functions[] = {
    METHOD(create_settings),   METHOD(set_option),        METHOD(load_job),
    METHOD(describe_settings), METHOD(nearest_name),      METHOD(describe_task),
    METHOD(describe_devices),  METHOD(import_tensorflow), {0}};
