/* Training. */
#include "core.h"

static const char kind[] = "lockstep.estimator";

static int to_estimator(PyObject *capsule, ls_estimator **out)
{
    return (*out = PyCapsule_GetPointer(capsule, kind)) != NULL;
}

static void destroy(PyObject *capsule)
{
    ls_estimator_destroy(PyCapsule_GetPointer(capsule, kind));
    Py_XDECREF(PyCapsule_GetContext(capsule));
}

/* The listener only queues the event, so nothing but a lack of memory can fail here. */
static void pass_on(void *listener, const ls_report *event)
{
    const PyGILState_STATE state = PyGILState_Ensure();
    PyObject *result = PyObject_CallFunction(listener, "N", json_of(event));
    if (!result) PyErr_WriteUnraisable(listener);
    Py_XDECREF(result);
    PyGILState_Release(state);
}

FUNCTION(create_estimator)
{
    ls_settings *settings = NULL;
    PyObject *listener = NULL;
    if (!PyArg_ParseTuple(args, "O&O", to_settings, &settings, &listener)) return NULL;
    ls_estimator *estimator = NULL;
    ls_error err;
    ls_status status = LS_OK;
    WITHOUT_GIL(status = ls_estimator_create(settings, &estimator, &err));
    if (status != LS_OK) return raise_error(&err, settings);
    PyObject *capsule = PyCapsule_New(estimator, kind, destroy);
    if (!capsule) {
        ls_estimator_destroy(estimator);
        return NULL;
    }
    (void)PyCapsule_SetContext(capsule, Py_NewRef(listener));
    ls_estimator_listen(estimator, pass_on, listener);
    return capsule;
}

FUNCTION(train)
{
    ls_estimator *estimator = NULL;
    ls_settings *settings = NULL;
    ls_data *data = NULL, *validation = NULL, *eval = NULL;
    PyObject *builder = NULL;
    if (!PyArg_ParseTuple(args, "O&O&O&O&O&O", to_estimator, &estimator, to_settings, &settings,
                          to_data, &data, to_data, &validation, to_data, &eval, &builder))
        return NULL;
    ls_estimator_set_eval_data(estimator, eval);
    if (builder != Py_None) ls_estimator_set_model_fn(estimator, call_model_fn, builder);
    ls_report *report = NULL;
    ls_error err;
    ls_status status = LS_OK;
    WITHOUT_GIL(status = ls_estimator_train(estimator, data, validation, &report, &err));
    ls_estimator_set_model_fn(estimator, NULL, NULL); /* its model runs by the stored graph */
    return give_report(status, report, &err, settings);
}

FUNCTION(end_training)
{
    ls_estimator *estimator = NULL;
    int as_success = 0;
    if (!PyArg_ParseTuple(args, "O&p", to_estimator, &estimator, &as_success)) return NULL;
    (as_success ? ls_estimator_request_finish : ls_estimator_request_stop)(estimator);
    Py_RETURN_NONE;
}

FUNCTION(trained_model)
{
    ls_estimator *estimator = NULL;
    ls_settings *settings = NULL;
    if (!PyArg_ParseTuple(args, "O&O&", to_estimator, &estimator, to_settings, &settings))
        return NULL;
    ls_model *model = NULL;
    ls_error err;
    ls_status status = LS_OK;
    WITHOUT_GIL(status = ls_estimator_model(estimator, settings, &model, &err));
    return give_model(status, model, NULL, &err, settings);
}

PyMethodDef estimator_functions[] = {
    METHOD(create_estimator), METHOD(train), METHOD(end_training), METHOD(trained_model), {0}};
