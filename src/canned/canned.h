/* The canned models, with TensorFlow's names for their variables. Each is a model_fn like any
 * user's, and sees nothing of lockstep but its public headers. */
#ifndef LS_CANNED_CANNED_H
#define LS_CANNED_CANNED_H

#include "lockstep/network.h"
#include "lockstep/report.h"

/* A row has the fields of ls_canned_model. */
// clang-format off
#define LS_CANNED_MODELS(ROW) \
    ROW("dnn", ls_build_dnn, LS_DNN_PARTS) \
    ROW("linear", ls_build_linear, LS_LINEAR_TOWER, {{"optimizer", "ftrl"}}) \
    ROW("wide-deep", ls_build_wide_deep, LS_DNN_PARTS | LS_LINEAR_TOWER, \
        {{"linear_optimizer", "ftrl"}}) \
    ROW("dcn", ls_build_dcn, LS_DNN_PARTS | LS_CROSS_LAYERS) \
    ROW("dlrm", ls_build_dlrm, LS_DNN_PARTS | LS_BOTTOM_LAYERS, {{"embedding_dim", "16"}}) \
    ROW("two-tower", ls_build_two_tower, LS_DEEP_TOWER | LS_HIDDEN_LAYERS | LS_SIDES, \
        {{"embedding_dim", "128"}, {"hidden_units", "128"}, {"dropout", "0.5"}, \
         {"optimizer", "adagrad"}, {"initial_accumulator_value", "1e-6"}})
// clang-format on

/* A model takes only the options of the parts that it has. Each tower has its own feature columns
 * and optimizer. */
typedef enum ls_model_part {
    LS_DEEP_TOWER = 1,
    LS_LINEAR_TOWER = 2,
    LS_HIDDEN_LAYERS = 4,
    LS_ENSEMBLE = 8, /* its build adds a member for each of `ensemble` */
    LS_HISTORIES = 16,
    LS_CROSS_LAYERS = 32,
    LS_BOTTOM_LAYERS = 64,
    LS_SIDES = 128, /* a network for users and one for items */
    LS_DNN_PARTS = LS_DEEP_TOWER | LS_HIDDEN_LAYERS | LS_ENSEMBLE | LS_HISTORIES
} ls_model_part;

typedef struct ls_canned_model {
    const char *name;
    ls_model_fn *build; /* its context is the ls_model_options */
    unsigned parts;
    struct {
        const char *setting, *text;
    } defaults[6]; /* in place of the usual ones */
} ls_canned_model;

/* It ends in a row with no name. */
extern const ls_canned_model ls_canned_models[];

#define LS_DECLARE_MODEL(name, build, ...) ls_model_fn build;
LS_CANNED_MODELS(LS_DECLARE_MODEL)

typedef enum ls_activation { LS_RELU, LS_GELU, LS_TANH, LS_SIGMOID } ls_activation;

enum { LS_MOST_MEMBERS = 64 };

typedef struct ls_model_options {
    const ls_report *hidden_units;
    size_t ensemble;
    ls_activation activation;
    double dropout;
    bool batch_norm, input_scale;
    float batch_norm_rate;
    ls_combiner sparse_combiner;
    size_t cross_layers, cross_rank; /* a rank of 0 is full */
    bool stacked;
    const ls_report *bottom_units;
    const ls_report *histories; /* of canned/history.h */
    size_t history_length;
    size_t vector_dim;
} ls_model_options;

/* Fills the error, which a model_fn is always given, and returns the status. */
ls_status ls_canned_fail(ls_error *err, ls_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Gives the logits of one member of an ensemble, in that member's scope. */
typedef ls_tensor *ls_member_fn(ls_network *network, const ls_model_options *options,
                                const void *context, bool is_first);

/* Makes the tables and attends to the histories, which all the members share. */
ls_status ls_build_input_layer(ls_network *network, const ls_model_options *options, ls_error *err);

/* Then the first gives each member's logits, and the second makes them the network's. */
void ls_build_members(ls_network *network, const ls_model_options *options, ls_member_fn *build,
                      const void *context, ls_tensor **logits);
ls_status ls_build_ensemble(ls_network *network, const ls_model_options *options,
                            ls_member_fn *build, const void *context, ls_error *err);

/* The parts of a member. Hidden layers are called NAME_0, NAME_1 and so on. */
ls_tensor *ls_scaled_inputs(ls_graph *graph, const ls_model_options *options, ls_tensor *x);
ls_tensor *ls_activate(ls_graph *graph, const ls_model_options *options, ls_tensor *x);
ls_tensor *ls_hidden_layer(ls_graph *graph, const ls_model_options *options, const char *name,
                           size_t index, size_t units, ls_tensor *x);
ls_tensor *ls_dnn_layers(ls_network *network, const ls_model_options *options, ls_tensor *x,
                         bool is_first);

static inline size_t ls_units_at(const ls_report *layers, size_t index)
{
    return (size_t)ls_report_number(ls_report_at(layers, index), NULL);
}

ls_member_fn ls_dnn_member;
ls_tensor *ls_linear_logits(ls_network *network, const ls_model_options *options);

#define LS_TABLES_SCOPE "dnn/input_from_feature_columns/input_layer"
#define LS_USER_SCOPE "user_tower"
#define LS_ITEM_SCOPE "item_tower"
#define LS_INPUT_SCALE "input_scale"
#define LS_LINEAR_SCOPE "linear/linear_model"
#define LS_LINEAR_BIAS LS_LINEAR_SCOPE "/bias_weights"

/* Whether the variable is this part, such as "logits/bias", of a DNN or of any in an ensemble. */
bool ls_is_in_dnn(const char *name, const char *part);

/* Whether the variable holds one column's weights in the linear model. */
bool ls_is_linear_weights(const char *name);

#endif
