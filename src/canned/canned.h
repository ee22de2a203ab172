/* The canned models, with TensorFlow's names for their variables. Each is a model_fn like any
 * user's, and sees nothing of lockstep but its public headers. */
#ifndef LS_CANNED_CANNED_H
#define LS_CANNED_CANNED_H

#include "lockstep/network.h"
#include "lockstep/report.h"

/* A row has the fields of ls_canned_model. */
// clang-format off
#define LS_CANNED_MODELS(ROW) \
    ROW("dnn", ls_build_dnn, LS_DEEP_TOWER | LS_HIDDEN_LAYERS | LS_ENSEMBLE) \
    ROW("linear", ls_build_linear, LS_LINEAR_TOWER, {{"optimizer", "ftrl"}}) \
    ROW("wide-deep", ls_build_wide_deep, \
        LS_DEEP_TOWER | LS_HIDDEN_LAYERS | LS_ENSEMBLE | LS_LINEAR_TOWER, \
        {{"linear_optimizer", "ftrl"}})
// clang-format on

/* A model takes only the options of the parts that it has. Each tower has its own feature columns
 * and optimizer. */
typedef enum ls_model_part {
    LS_DEEP_TOWER = 1,
    LS_LINEAR_TOWER = 2,
    LS_HIDDEN_LAYERS = 4,
    LS_ENSEMBLE = 8 /* its build adds a member for each of `ensemble` */
} ls_model_part;

typedef struct ls_canned_model {
    const char *name;
    ls_model_fn *build; /* its context is the ls_model_options */
    unsigned parts;
    struct {
        const char *setting, *text;
    } defaults[4]; /* in place of the usual ones */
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
} ls_model_options;

/* Those of one member of an ensemble, and of the linear tower. */
ls_tensor *ls_dnn_logits(ls_network *network, const ls_model_options *options, size_t member);
ls_tensor *ls_linear_logits(ls_network *network, const ls_model_options *options);

#define LS_INPUT_SCALE "input_scale"
#define LS_LINEAR_SCOPE "linear/linear_model"
#define LS_LINEAR_BIAS LS_LINEAR_SCOPE "/bias_weights"

/* Whether the variable is this part, such as "logits/bias", of a DNN or of any in an ensemble. */
bool ls_is_in_dnn(const char *name, const char *part);

/* Whether the variable holds one column's weights in the linear model. */
bool ls_is_linear_weights(const char *name);

#endif
