/* Chooses the value of a setting that nobody gave, and says in help how. A default comes from the
 * canned model's row, or else from a rule here, or else from the setting's row. */
#include "data/columns/sides.h"
#include "data/columns/targets.h"
#include "data/fit/fit_label_means.h"
#include "data/schema/schema.h"
#include "job/resolve/builder.h"

#define NO_CHOICE ((ls_choice){.value = json_null()})
#define REAL(number, from) ((ls_choice){.value = json_real(number), .origin = (from)})
#define COUNT(number, from) ((ls_choice){.value = ls_json_count(number), .origin = (from)})

typedef struct rule {
    size_t offset; /* of the setting's field */
    ls_choice (*choose)(const ls_job_builder *in, const ls_tower *tower);
    const char *text;
} rule;

#define RULE(name, field, words)                                                     \
    static ls_choice choose_##name(const ls_job_builder *in, const ls_tower *tower); \
    static const rule name##_rule = {offsetof(ls_job, field), choose_##name, words}; \
    static ls_choice choose_##name(const ls_job_builder *in __attribute__((unused)), \
                                   const ls_tower *tower __attribute__((unused)))

/* Patience and the average of the weights both need enough steps in an epoch. */
enum { LEAST_EPOCH_STEPS = 32 };

/* From here on, an epoch is long, and one large network does best. */
enum { MANY_ROWS = 200000 };

/* The training rows of a new run on a table whose encoding lockstep chose, or else 0. */
static size_t table_rows(const ls_job_builder *in)
{
    const ls_data_facts *facts = in->inputs->facts;
    const ls_data_options *data = &in->job->data;
    const bool fitted = facts && facts->is_table && !data->compat &&
                        data->numeric_encoding == LS_AUTO_NUMBERS && !ls_has_given_columns(data);
    return fitted ? facts->training_rows : 0;
}

static bool fits_layers(const ls_job_builder *in)
{
    return table_rows(in) > 0 && in->job->canned->parts & LS_HIDDEN_LAYERS &&
           !ls_job_stated(in->job, LS_SETTING(model.hidden_units));
}

/* The old weights of a warm start fit no other layers. */
static json_t *warm_layers(const ls_job_builder *in, const ls_setting *setting)
{
    const json_t *warm = in->inputs->warm;
    const bool deep =
        json_object_get(json_object_get(warm, "columns"), LS_SETTING(data.columns[LS_DEEP])->name);
    return deep && fits_layers(in)
               ? json_object_get(json_object_get(warm, "settings"), setting->name)
               : NULL;
}

/* Several small networks beat a large one until rows are plentiful. */
static bool takes_small_networks(const ls_job_builder *in)
{
    return fits_layers(in) && in->job->canned->parts & LS_ENSEMBLE && table_rows(in) < MANY_ROWS &&
           !in->inputs->warm && !ls_job_stated(in->job, LS_SETTING(model.ensemble));
}

static bool has_length(const ls_job *job)
{
    return job->run.epochs > 0 || job->run.steps > 0;
}

static bool has_epochs(const ls_job_builder *in)
{
    return in->inputs->use == LS_FOR_TRAINING && !in->inputs->streamed;
}

static bool validates(const ls_job_builder *in)
{
    return in->job->validation.share > 0 || ls_cross_validates(in->job) || in->inputs->validated;
}

/* Of a run that resumes, or NULL. */
static json_t *earlier(const ls_job_builder *in, const ls_setting *setting)
{
    return in->old && !ls_takes_new_rows(in->inputs->stored) ? ls_job_value(in->old, setting)
                                                             : NULL;
}

RULE(model, model_name, "dnn, or the one that given feature columns or --user-columns describe")
{
    const json_t *deep = in->job->data.columns[LS_DEEP], *wide = in->job->data.columns[LS_WIDE];
    const unsigned parts = (deep ? LS_DEEP_TOWER : 0) | (wide ? LS_LINEAR_TOWER : 0) |
                           (ls_has_sides(&in->job->data) ? LS_SIDES : 0);
    const ls_canned_model *model = ls_canned_models;
    while (model[1].name && parts & ~model->parts)
        model++;
    return (ls_choice){.value = json_string(model->name), .origin = LS_FROM_RULE};
}

/* A later run has no folds, unless a warm start's network relies on label means within them; or
 * unless the rows come again, and only their old folds have a network that lacks each. */
static size_t folds_to_start_from(const ls_job_inputs *inputs, bool rows_come_again)
{
    if (!rows_come_again && !ls_lists_label_means(json_object_get(inputs->warm, "columns")))
        return 0;
    const json_t *columns =
        json_object_get(inputs->warm ? inputs->warm : inputs->stored, "columns");
    return ls_min((size_t)json_integer_value(json_object_get(columns, "networks")), LS_MOST_FOLDS);
}

size_t ls_job_usual_folds(const ls_job *job, const ls_job_inputs *inputs, ls_folded_table table)
{
    /* Each fold encodes the numbers in its own way. */
    enum { FOLDS = 5, MOST_COLUMNS = 500, MOST_CELLS = 1 << 23 };
    const bool is_free = !has_length(job) && !inputs->validated && !job->data.compat &&
                         !ls_has_given_columns(&job->data) && !ls_has_sides(&job->data) &&
                         !ls_job_stated(job, LS_SETTING(validation.share)) &&
                         !ls_job_stated(job, LS_SETTING(validation.folds));
    if (!is_free || table.rows >= MANY_ROWS || table.columns > MOST_COLUMNS ||
        table.rows * table.columns > MOST_CELLS)
        return 0;
    return inputs->warm || inputs->stored ? folds_to_start_from(inputs, table.comes_again) : FOLDS;
}

RULE(folds, validation.folds,
     "5 for a small table with no arrays that is not in the order of time; 1 with a length, "
     "--validation, --compat, given columns, two towers, a model_fn, or a model to start from, "
     "which keeps its folds on rows that it has had, or in a warm start with label means")
{
    const ls_data_facts *facts = in->inputs->facts;
    return facts && facts->folds > 1 ? COUNT(facts->folds, LS_FROM_DATA) : NO_CHOICE;
}

RULE(batch_size, run.batch_size, "256, halved down to 16 until an epoch has 32 steps or more")
{
    const size_t rows = table_rows(in);
    size_t batch = 256;
    while (rows > 0 && batch > 16 && rows < LEAST_EPOCH_STEPS * batch)
        batch /= 2;
    return COUNT(batch, rows > 0 ? LS_FROM_DATA : LS_FROM_DEFAULT);
}

RULE(hidden_units, model.hidden_units,
     "128,128 for a table of under 200,000 rows, unless --ensemble is given; otherwise 256,256")
{
    json_t *old = warm_layers(in, LS_SETTING(model.hidden_units));
    if (old) return ls_choice_of(old, LS_FROM_CHECKPOINT);
    if (takes_small_networks(in)) return (ls_choice){json_pack("[ii]", 128, 128), LS_FROM_DATA};
    return (ls_choice){json_pack("[ii]", 256, 256), LS_FROM_DEFAULT};
}

RULE(ensemble, model.ensemble,
     "4 for a table of under 200,000 rows, unless it has folds or --hidden-units is given; "
     "otherwise 1")
{
    json_t *old = warm_layers(in, LS_SETTING(model.ensemble));
    if (old && in->job->canned->parts & LS_ENSEMBLE) return ls_choice_of(old, LS_FROM_CHECKPOINT);
    return takes_small_networks(in) && !ls_cross_validates(in->job) ? COUNT(4, LS_FROM_DATA)
                                                                    : COUNT(1, LS_FROM_DEFAULT);
}

RULE(input_scale, model.input_scale, "on for a table with folds")
{
    json_t *old = json_object_get(json_object_get(in->inputs->warm, "settings"),
                                  LS_SETTING(model.input_scale)->name);
    if (!(in->job->canned->parts & LS_HIDDEN_LAYERS)) return NO_CHOICE;
    if (in->inputs->warm) return ls_choice_of(old, LS_FROM_CHECKPOINT);
    return table_rows(in) > 0 && ls_cross_validates(in->job)
               ? (ls_choice){json_true(), LS_FROM_DATA}
               : NO_CHOICE;
}

RULE(dropout, model.dropout,
     "0.2 for the default ensemble on under 10,000 rows, and otherwise 0.1; with folds, up to 0.4 "
     "as more of the columns are categories; less for a regression with little noise; 0 with "
     "--compat")
{
    /* So few rows are soon learnt by heart. */
    const bool scarce = takes_small_networks(in) && table_rows(in) < 10000;
    double rate = in->job->data.compat ? 0 : scarce ? 0.2 : 0.1;
    /* So are the many combinations of categories. */
    const bool folded = takes_small_networks(in) && ls_cross_validates(in->job);
    if (folded) rate = fmax(rate, floor(8 * in->inputs->facts->categorical_share + 0.5) / 20);
    /* Dropout pulls the highest and lowest predictions in, by more than a clean label's noise. */
    if (table_rows(in) > 0 && in->job->canned->parts & LS_HIDDEN_LAYERS && !in->inputs->warm &&
        in->inputs->facts->noise < fmin(rate, 0.2))
        return REAL(floor(20 * in->inputs->facts->noise) / 20, LS_FROM_DATA);
    return REAL(rate, scarce || folded ? LS_FROM_DATA : LS_FROM_DEFAULT);
}

RULE(history_length, data.history_length, "50")
{
    return in->job->data.histories ? COUNT(50, LS_FROM_RULE) : NO_CHOICE;
}

static ls_choice choose_key(const ls_job *job, ls_side side)
{
    json_t *columns = job->data.sides[side], *ids = json_array();
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const char *name = json_string_value(json_array_get(columns, i));
        if (ls_is_id_name(name) || ls_text_is_word(ls_text_of(name), ls_side_names[side].word))
            ids = ls_json_push(ids, json_incref(json_array_get(columns, i)));
    }
    if (!ids || json_array_size(ids) > 0) return (ls_choice){ids, LS_FROM_RULE};
    json_decref(ids);
    return ls_choice_of(columns, LS_FROM_RULE);
}

RULE(user_key, data.side_keys[LS_USER_SIDE],
     "those of --user-columns with a name like user, user_id or userId, or else all of them")
{
    return choose_key(in->job, LS_USER_SIDE);
}

RULE(item_key, data.side_keys[LS_ITEM_SIDE],
     "those of --item-columns with a name like item, item_id or movieId, or else all of them")
{
    return choose_key(in->job, LS_ITEM_SIDE);
}

/* More would tell no more, and slow each epoch. */
static double at_most_enough(double share, size_t rows)
{
    return fmin(share, 200000 / (double)rows);
}

double ls_job_held_share(const ls_job *job, size_t rows)
{
    const bool chosen = ls_job_origin(job, LS_SETTING(validation.share)) == LS_FROM_RULE;
    return chosen ? at_most_enough(job->validation.share, rows) : job->validation.share;
}

RULE(validation, validation.share,
     "0.1, but 200,000 rows at most; 0 with folds, or with --epochs, --steps or --compat and no "
     "--patience or --quantiles")
{
    const ls_job *job = in->job;
    if (in->inputs->use != LS_FOR_TRAINING) return NO_CHOICE;
    const bool needs_rows = job->validation.patience > 0 || ls_asks_for_quantiles(job) ||
                            !(has_length(job) || job->data.compat);
    const double usual =
        needs_rows && has_epochs(in) && !in->inputs->validated && !ls_cross_validates(job) ? 0.1
                                                                                           : 0;
    const double share =
        in->inputs->facts && !in->old ? at_most_enough(usual, in->inputs->facts->rows) : usual;
    return REAL(share, share < usual ? LS_FROM_DATA : LS_FROM_RULE);
}

RULE(per_epoch, validation.per_epoch, "4 from 200,000 training rows on, and otherwise 1")
{
    const bool resumes = in->old && !ls_takes_new_rows(in->inputs->stored);
    const ls_data_facts *facts = in->inputs->facts;
    if (!has_epochs(in) || !validates(in) || resumes || in->job->data.compat) return NO_CHOICE;
    return facts && facts->training_rows >= MANY_ROWS ? COUNT(4, LS_FROM_DATA) : NO_CHOICE;
}

/* With none, and several validations in an epoch, train/run/timetable.c lets it grow. */
RULE(patience, validation.patience,
     "10, where there are validation rows; with no length and several validations in an epoch, "
     "half of the steps up to the last gain")
{
    if (!has_epochs(in) || !validates(in)) return NO_CHOICE;
    json_t *old = earlier(in, LS_SETTING(validation.patience));
    if (old) return ls_choice_of(old, LS_FROM_CHECKPOINT);
    if (in->job->validation.per_epoch > 1 &&
        (!has_length(in->job) || earlier(in, LS_SETTING(validation.per_epoch))))
        return NO_CHOICE;
    const bool asked = in->inputs->validated || ls_cross_validates(in->job) ||
                       ls_job_stated(in->job, LS_SETTING(validation.share));
    return asked || !has_length(in->job) ? COUNT(10, LS_FROM_RULE) : NO_CHOICE;
}

/* The metric `loss` is of each row alone, and so says little of their order. */
RULE(best_metric, validation.best_metric, "ndcg_at_10 with --loss pairwise or listwise")
{
    const bool ranks = ls_ranking_loss_named(in->job->head.loss) != LS_NO_RANKING;
    return (ls_choice){json_string(ranks ? "ndcg_at_10" : "loss"),
                       ranks ? LS_FROM_RULE : LS_FROM_DEFAULT};
}

static bool needs_length(const ls_job_builder *in)
{
    return has_epochs(in) && !validates(in) && !has_length(in->job);
}

RULE(steps, run.steps, NULL)
{
    return ls_choice_of(needs_length(in) ? earlier(in, LS_SETTING(run.steps)) : NULL,
                        LS_FROM_CHECKPOINT);
}

RULE(epochs, run.epochs, "until the validation rows show no gain; 1 with --compat")
{
    if (!needs_length(in)) return NO_CHOICE;
    json_t *old = earlier(in, LS_SETTING(run.epochs));
    return old || !in->job->data.compat ? ls_choice_of(old, LS_FROM_CHECKPOINT)
                                        : COUNT(1, LS_FROM_RULE);
}

RULE(eval_batch_size, data.eval_batch_size, "that of training")
{
    return COUNT(in->job->run.batch_size, LS_FROM_RULE);
}

RULE(
    learning_rate, towers[0].optimizer.learning_rate,
    "0.002 for adam and adamw, 0.2 for ftrl, 0.05 for sgd and adagrad, 0.01 for momentum and 0.001 "
    "for rmsprop; TensorFlow's with --compat")
{
    static const struct {
        const char *optimizer;
        double ours, tensorflows;
    } rates[] = {{"sgd", 0.05, 0.01},    {"momentum", 0.01, 0.01}, {"adagrad", 0.05, 0.001},
                 {"adam", 0.002, 0.001}, {"adamw", 0.002, 0.001},  {"rmsprop", 0.001, 0.001},
                 {"ftrl", 0.2, 0.001}};
    const ls_data_options *data = &in->job->data;
    if (data->compat && tower->linear && strcmp(tower->name, "ftrl") == 0) {
        const size_t columns = ls_max(json_array_size(data->columns[LS_WIDE]), 1);
        return REAL(tower->plain ? 0.2 : fmin(0.005, 1 / sqrt((double)columns)), LS_FROM_RULE);
    }
    size_t i = 0;
    while (i + 1 < LS_COUNT(rates) && strcmp(tower->name, rates[i].optimizer) != 0)
        i++;
    return REAL(data->compat ? rates[i].tensorflows : rates[i].ours, LS_FROM_RULE);
}

/* Forgetting matters most where rows are few. */
RULE(weight_decay, towers[0].optimizer.weight_decay,
     "for adamw, 1 / (its rate * the steps of 24 epochs) on a table, or 0.004 with "
     "--learning-rate or on other data; otherwise 0")
{
    if (strcmp(tower->name, "adamw") != 0) return REAL(0, LS_FROM_RULE);
    if (table_rows(in) == 0 || tower->linear || ls_job_stated(in->job, LS_TERM(learning_rate)))
        return REAL(0.004, LS_FROM_RULE);
    const size_t steps =
        24 * ls_max(ls_ceil_div(table_rows(in), in->job->run.batch_size), LEAST_EPOCH_STEPS);
    return REAL(1 / (tower->optimizer.learning_rate * (double)steps), LS_FROM_DATA);
}

RULE(momentum, towers[0].optimizer.momentum, "0.9 for momentum, and 0 for rmsprop")
{
    return REAL(strcmp(tower->name, "momentum") == 0 ? 0.9 : 0, LS_FROM_RULE);
}

/* Each may read the fields of those before it, and of the settings that have no rule. */
static const rule *const rules[] = {
    &model_rule,           &folds_rule,         &batch_size_rule,   &hidden_units_rule,
    &ensemble_rule,        &input_scale_rule,   &dropout_rule,      &validation_rule,
    &per_epoch_rule,       &patience_rule,      &steps_rule,        &epochs_rule,
    &eval_batch_size_rule, &learning_rate_rule, &weight_decay_rule, &momentum_rule,
    &history_length_rule,  &best_metric_rule,   &user_key_rule,     &item_key_rule};

static const rule *rule_of(const ls_setting *setting)
{
    for (size_t i = 0; i < LS_COUNT(rules); i++)
        if (rules[i]->offset == setting->offset) return rules[i];
    return NULL;
}

static const char *default_in(const ls_canned_model *model, const ls_setting *setting)
{
    for (size_t i = 0; model && i < LS_COUNT(model->defaults); i++)
        if (ls_is_named(model->defaults[i].setting, setting->name)) return model->defaults[i].text;
    return NULL;
}

ls_choice ls_default_of(const ls_job_builder *in, const ls_setting *setting, const ls_tower *tower)
{
    const ls_job *job = in->job;
    const char *own =
        default_in(job->canned, tower ? ls_tower_spelling(NULL, tower, setting) : setting);
    if (!own && rule_of(setting)) return rule_of(setting)->choose(in, tower);
    const char *usual = job->data.compat && setting->compat ? setting->compat : setting->fallback;
    ls_choice choice = {.value = json_null(),
                        .origin = own || tower ? LS_FROM_RULE : LS_FROM_DEFAULT};
    if (own || usual) (void)ls_setting_parse(setting, own ? own : usual, &choice.value, NULL);
    return choice;
}

static ls_status fill(const ls_job_builder *in, const ls_setting *setting)
{
    const bool of_towers = setting->of_tower || setting == LS_SETTING(towers[1].name);
    if (of_towers || ls_job_value(in->job, setting)) return LS_OK;
    return ls_job_put(in, setting, ls_default_of(in, setting, NULL));
}

ls_status ls_fill_defaults(const ls_job_builder *in)
{
    ls_job *job = in->job;
    LS_TRY(fill(in, LS_SETTING(model_name)));
    job->canned =
        &ls_canned_models[ls_place_of_word(LS_SETTING(model_name)->value, job->model_name)];
    const bool deep = job->data.has_tower[LS_DEEP] = job->canned->parts & LS_DEEP_TOWER,
               wide = job->data.has_tower[LS_WIDE] = job->canned->parts & LS_LINEAR_TOWER;
    job->tower_count = deep && wide ? 2 : 1;
    job->towers[0].plain = job->towers[1].linear = true;
    job->towers[0].linear = !deep;
    for (const ls_setting *each = ls_all_settings; each->name; each++)
        if (!rule_of(each)) LS_TRY(fill(in, each));
    for (size_t i = 0; i < LS_COUNT(rules); i++)
        LS_TRY(fill(in, ls_setting_at(rules[i]->offset)));
    return LS_OK;
}

static json_t *describe(const ls_setting *setting)
{
    static const char *const types[] = {
        [LS_SETTING_FLAG] = "flag",           [LS_SETTING_INTEGER] = "integer",
        [LS_SETTING_REAL] = "real",           [LS_SETTING_SIZE] = "size",
        [LS_SETTING_TEXT] = "text",           [LS_SETTING_PATH] = "path",
        [LS_SETTING_CHOICE] = "choice",       [LS_SETTING_INTEGER_LIST] = "integer_list",
        [LS_SETTING_REAL_LIST] = "real_list", [LS_SETTING_TEXT_LIST] = "text_list",
        [LS_SETTING_JSON] = "json_list",      [LS_SETTING_JSON_OBJECT] = "json_object"};
    ls_error text = {0};
    if (rule_of(setting) && rule_of(setting)->text)
        ls_error_append(&text, "; %s", rule_of(setting)->text);
    if (setting->compat)
        ls_error_append(&text, "; %s with --compat",
                        strcmp(setting->compat, "false") == 0 ? "off" : setting->compat);
    for (const ls_canned_model *model = ls_canned_models; model->name; model++)
        if (default_in(model, setting))
            ls_error_append(&text, "; %s with --model %s", default_in(model, setting), model->name);
    json_t *commands = json_array();
    for (const char *at = setting->commands; *at; at += *at == ' ') {
        const size_t length = strcspn(at, " ");
        commands = ls_json_push(commands, json_stringn(at, length));
        at += length;
    }
    if (setting->defines_job) commands = ls_json_push(commands, json_string("import"));
    return json_pack("{ss ss ss ss* ss* ss* ss so}", "name", setting->name, "group", setting->group,
                     "type", types[setting->type], "value", setting->value, "default",
                     setting->fallback, "default_rule",
                     *text.message ? text.message + strlen("; ") : NULL, "help", setting->help,
                     "commands", commands);
}

ls_status ls_settings_describe(ls_report **out, ls_error *err)
{
    if (out) *out = NULL;
    json_t *list = json_array();
    for (const ls_setting *each = ls_all_settings; each->name; each++)
        list = ls_json_push(list, describe(each));
    return ls_report_give(list, out, err);
}
