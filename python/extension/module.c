/* The module, and how errors and reports cross into Python. */
#include "core.h"

/* Backticks set a keyword apart from the words around it. */
static const char *spell_keyword(void *room, const char *name)
{
    (void)snprintf(room, sizeof(ls_error), "`%s`", name);
    return room;
}

static PyObject *decode(const char *text)
{
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

PyObject *raise_error(ls_error *err, const ls_settings *settings)
{
    char text[sizeof *err];
    ls_settings_locate(settings, err);
    const bool has_option = ls_error_get(err, LS_ERROR_OPTION, text, sizeof text);
    ls_error_spell_options(err, spell_keyword, (char[sizeof *err]){0});
    PyObject *fields = PyTuple_New(LS_ERROR_ADVICE + 1);
    for (ls_error_field field = 0; fields && field <= LS_ERROR_ADVICE; field++) {
        const bool found =
            field == LS_ERROR_OPTION ? has_option : ls_error_get(err, field, text, sizeof text);
        PyObject *value = found ? decode(text) : Py_NewRef(Py_None);
        if (!value || PyTuple_SetItem(fields, field, value) < 0) Py_CLEAR(fields);
    }
    PyObject *errors = fields ? PyImport_ImportModule("lockstep._errors") : NULL;
    if (errors)
        Py_XDECREF(PyObject_CallMethod(errors, "raise_for", "iNO", (int)err->status,
                                       decode(err->message), fields));
    Py_XDECREF(errors);
    Py_XDECREF(fields);
    return NULL;
}

PyObject *json_of(const ls_report *report)
{
    const size_t size = ls_report_json(report, NULL, 0);
    PyObject *text = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)size);
    if (!text || (size > 0 && ls_report_json(report, PyBytes_AsString(text), size + 1) == size))
        return text;
    Py_DECREF(text);
    return PyErr_NoMemory();
}

PyObject *give_report(ls_status status, ls_report *report, ls_error *err,
                      const ls_settings *settings)
{
    PyObject *text = status == LS_OK ? json_of(report) : raise_error(err, settings);
    ls_report_destroy(report);
    return text;
}

PyMODINIT_FUNC PyInit__core(void); // NOLINT(bugprone-reserved-identifier)

PyMODINIT_FUNC PyInit__core(void) // NOLINT(bugprone-reserved-identifier)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "lockstep._core",
                                     .m_size = -1};
    PyMethodDef *const tables[] = {settings_functions,  data_functions,  column_functions,
                                   estimator_functions, model_functions, prediction_functions,
                                   process_functions,   graph_functions, recommendation_functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddStringConstant(module, "version", ls_version()) < 0) Py_CLEAR(module);
    for (size_t i = 0; module && i < sizeof tables / sizeof(PyMethodDef *); i++)
        if (PyModule_AddFunctions(module, tables[i]) < 0) Py_CLEAR(module);
    /* Python may exit while an interrupted call still waits on its thread. */
    if (module) (void)Py_AtExit(ls_remove_unfinished_files);
    return module;
}
