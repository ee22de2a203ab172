/* Each user's best items, in memory or in a file. */
#include "core.h"

/* Takes both over, and gives the list back, or NULL on failure. */
static PyObject *append(PyObject *list, PyObject *item)
{
    if (!list || !item || PyList_Append(list, item) < 0) Py_CLEAR(list);
    Py_XDECREF(item);
    return list;
}

/* The rows that a side's members came from, and their cells by column. */
static PyObject *describe_side(const ls_recommendations *found, ls_side side)
{
    const size_t count = ls_recommendations_members(found, side);
    PyObject *rows = PyList_New(0), *columns = PyList_New(0);
    for (size_t i = 0; rows && i < count; i++)
        rows = append(rows, PyLong_FromSize_t(ls_recommendations_row(found, side, i)));
    const char *name = NULL;
    for (size_t n = 0; rows && columns && (name = ls_recommendations_column(found, side, n)); n++) {
        PyObject *cells = PyList_New(0);
        for (size_t i = 0; cells && i < count; i++)
            cells = append(cells, PyUnicode_FromString(ls_recommendations_cell(found, side, i, n)));
        columns = append(columns, Py_BuildValue("sN", name, cells));
    }
    return Py_BuildValue("NN", rows, columns);
}

FUNCTION(recommend)
{
    ls_model *model = NULL;
    ls_data *users = NULL, *items = NULL, *excluded = NULL;
    if (!PyArg_ParseTuple(args, "O&O&O&O&", to_model, &model, to_data, &users, to_data, &items,
                          to_data, &excluded))
        return NULL;
    ls_recommendations *found = NULL;
    ls_error err;
    ls_status status = LS_OK;
    WITHOUT_GIL(status = ls_model_recommend(model, users, items, excluded, &found, &err));
    if (status != LS_OK) return raise_error(&err, NULL);
    size_t count = 0;
    const ls_recommendation *list = ls_recommendations_list(found, &count);
    PyObject *all =
        append(PyList_New(0),
               PyBytes_FromStringAndSize((const char *)list, (Py_ssize_t)(count * sizeof *list)));
    if (all) all = append(all, describe_side(found, LS_USER_SIDE));
    if (all) all = append(all, describe_side(found, LS_ITEM_SIDE));
    if (all) all = append(all, json_of(ls_recommendations_report(found)));
    ls_recommendations_destroy(found);
    return all;
}

/* The last data has the files of all three. A cancelled call must not replace the file. */
FUNCTION(write_recommendations)
{
    ls_model *model = NULL;
    PyObject *source = NULL;
    ls_data *users = NULL, *items = NULL, *excluded = NULL, *files = NULL;
    const char *path = NULL;
    unsigned options = 0;
    if (!PyArg_ParseTuple(args, "O&OO&O&O&yI", to_model, &model, &source, to_data, &items, to_data,
                          &excluded, to_data, &files, &path, &options))
        return NULL;
    const atomic_bool *cancelled = cancellation_of(source);
    if (!cancelled || !to_data(source, &users)) return NULL;
    ls_output *output = NULL;
    ls_report *report = NULL;
    ls_error err;
    PyThreadState *const state = PyEval_SaveThread();
    ls_status status = ls_output_create(path, model, files, &output, &err);
    if (status == LS_OK)
        status = ls_model_write_recommendations(model, users, items, excluded, options,
                                                ls_output_stream(output), path, &report, &err);
    if (status == LS_OK && !*cancelled) status = ls_output_commit(output, &err);
    ls_output_destroy(output);
    PyEval_RestoreThread(state);
    return give_report(status, report, &err, NULL);
}

PyMethodDef recommendation_functions[] = {METHOD(recommend), METHOD(write_recommendations), {0}};
