/* A float travels as its bits, since JSON has no infinity. */
#include "graph/describe.h"

#include "base/checksum.h"
#include "base/math/simd.h"
#include "base/wire.h"
#include "graph/ops.h"
#include "graph/optimizer.h"

/* An op goes by the name of its constant, as the numbers change from build to build. */
#define STORED_NAME(op, ...) [op] = &#op[sizeof "LS_OP"],
static const char *const op_names[] = {LS_OPS(STORED_NAME)};

/* A field that has its usual value is left out, so a new one leaves old descriptions valid. */
static const struct field {
    const char *key;
    size_t offset, size;
    uint64_t usual;
} fields[] = {
#define FIELD(key, member, usual)                                              \
    {                                                                          \
        key, offsetof(ls_tensor, member), sizeof((ls_tensor){0}.member), usual \
    }
    FIELD("rows", rows, LS_BATCH),
    FIELD("columns", columns, 0),
    FIELD("height", height, 0),
    FIELD("width", width, 0),
    FIELD("window_height", window.height, 0),
    FIELD("window_width", window.width, 0),
    FIELD("stride", window.stride, 0),
    FIELD("top", window.top, 0),
    FIELD("left", window.left, 0),
    FIELD("index", index, 0),
    FIELD("value", value, 0),
};

static const char *const other_keys[] = {"op",   "of",        "columns_of", "baseline",
                                         "name", "kind",      "scale",      "initializer",
                                         "to",   "optimizer", "stored"};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a field is the low bytes of a number");

static const size_t optimizer_numbers[] = {offsetof(ls_optimizer, learning_rate),
                                           offsetof(ls_optimizer, weight_decay),
                                           offsetof(ls_optimizer, momentum),
                                           offsetof(ls_optimizer, beta_1),
                                           offsetof(ls_optimizer, beta_2),
                                           offsetof(ls_optimizer, rho),
                                           offsetof(ls_optimizer, epsilon),
                                           offsetof(ls_optimizer, initial_accumulator),
                                           offsetof(ls_optimizer, learning_rate_power),
                                           offsetof(ls_optimizer, beta),
                                           offsetof(ls_optimizer, l2_shrinkage),
                                           offsetof(ls_optimizer, l1),
                                           offsetof(ls_optimizer, l2),
                                           offsetof(ls_optimizer, clip_norm),
                                           offsetof(ls_optimizer, schedule.alpha),
                                           offsetof(ls_optimizer, schedule.decay_rate)};

static json_t *describe_optimizer(const ls_optimizer *optimizer)
{
    const ls_schedule *schedule = &optimizer->schedule;
    json_t *numbers = json_array();
    for (size_t i = 0; i < LS_COUNT(optimizer_numbers); i++) {
        double number = 0;
        memcpy(&number, (const char *)optimizer + optimizer_numbers[i], sizeof number);
        numbers = ls_json_push(numbers, json_real(number));
    }
    return json_pack("[iiIIIbbbo]", optimizer->rule, schedule->decay, (json_int_t)schedule->start,
                     (json_int_t)schedule->warmup_steps, (json_int_t)schedule->decay_steps,
                     schedule->staircase, optimizer->every_row, optimizer->averages, numbers);
}

static json_t *place_of(const ls_tensor *tensor, const size_t *places)
{
    return ls_json_count(places ? places[tensor->number] : tensor->number);
}

static json_t *add_details(json_t *entry, const ls_tensor *tensor, const size_t *places)
{
    const ls_variable_spec *variable = tensor->variable;
    if (tensor->op == LS_OP_VARIABLE) {
        entry = ls_json_put(entry, "name", json_string(variable->name));
        entry = ls_json_put(entry, "kind", json_integer(variable->kind));
        entry = ls_json_put(entry, "initializer", json_integer(variable->initializer));
        return ls_json_put(entry, "scale", json_integer(ls_vf_bits(variable->scale)));
    }
    if (ls_op_writes(tensor->op))
        entry = ls_json_put(entry, "to", place_of(variable->tensor, places));
    if (tensor->op == LS_OP_APPLY) {
        entry = ls_json_put(entry, "optimizer", describe_optimizer(tensor->optimizer));
        entry = ls_json_put(entry, "stored", json_boolean(tensor->operands[0]->stored));
    }
    if (!tensor->baseline) return entry;
    json_t *baseline = json_array();
    for (size_t i = 0; i < tensor->columns; i++)
        baseline = ls_json_push(baseline, json_integer(ls_vf_bits(tensor->baseline[i])));
    return ls_json_put(entry, "baseline", baseline);
}

/* The ids, if these are the weights that ls_graph_combine makes up for them; or else NULL. */
static const ls_tensor *ids_weighed_by(const ls_tensor *ones)
{
    if (ones->op != LS_OP_BROADCAST || ones->operands[0]->op != LS_OP_CONSTANT ||
        ones->number + 1 == ls_graph_size(ones->graph))
        return NULL;
    const ls_tensor *next = ls_graph_tensor(ones->graph, ones->number + 1);
    return next->op == LS_OP_COMBINE && next->operands[2] == ones ? next->operands[1] : NULL;
}

static json_t *describe_tensor(const ls_tensor *tensor, const size_t *places)
{
    json_t *entry = json_pack("{ss}", "op", op_names[tensor->op]), *operands = NULL;
    for (size_t i = 0; i < tensor->operand_count; i++)
        operands =
            ls_json_push(i == 0 ? json_array() : operands, place_of(tensor->operands[i], places));
    if (tensor->operand_count > 0) entry = ls_json_put(entry, "of", operands);
    for (const struct field *field = fields; field < fields + LS_COUNT(fields); field++) {
        uint64_t number = 0;
        memcpy(&number, (const char *)tensor + field->offset, field->size);
        if (number != field->usual) entry = ls_json_put(entry, field->key, ls_json_count(number));
    }
    const ls_tensor *ids = ids_weighed_by(tensor);
    if (ids) {
        (void)json_object_del(entry, "columns");
        entry = ls_json_put(entry, "columns_of", place_of(ids, places));
    }
    return add_details(entry, tensor, places);
}

json_t *ls_graph_describe_part(const ls_graph *graph, const bool *wanted, size_t *places)
{
    json_t *list = json_array();
    for (size_t n = 0; list && n < ls_graph_size(graph); n++) {
        if (wanted && !wanted[n]) continue;
        if (places) places[n] = json_array_size(list);
        list = ls_json_push(list, describe_tensor(ls_graph_tensor(graph, n), places));
    }
    return list;
}

json_t *ls_graph_describe(const ls_graph *graph)
{
    return ls_graph_describe_part(graph, NULL, NULL);
}

typedef struct parser {
    ls_graph *graph;
    ls_tensor **made; /* by place */
    size_t count;
} parser;

/* An operand is always an earlier tensor, so no description can hold a cycle. */
static ls_tensor *earlier(const parser *in, const json_t *place)
{
    const size_t number = (size_t)json_integer_value(place);
    return json_is_integer(place) && number < in->count ? in->made[number] : NULL;
}

static float float_of(const json_t *bits)
{
    return ls_vf_from_bits((uint32_t)json_integer_value(bits));
}

static ls_tensor *add_variable(ls_graph *graph, const ls_tensor *wanted, const json_t *entry)
{
    return ls_graph_variable(
        graph, ls_json_text(entry, "name"),
        (ls_variable_kind)json_integer_value(json_object_get(entry, "kind")), wanted->rows,
        wanted->columns, (ls_initializer)json_integer_value(json_object_get(entry, "initializer")),
        float_of(json_object_get(entry, "scale")));
}

static ls_tensor *add_apply(ls_graph *graph, ls_tensor *variable, ls_tensor *gradient,
                            ls_tensor *squared_norm, const json_t *entry)
{
    json_int_t start = 0, warmup_steps = 0, decay_steps = 0;
    int rule = 0, decay = 0, staircase = 0, every_row = 0, averages = 0;
    json_t *numbers = NULL;
    if (json_unpack(json_object_get(entry, "optimizer"), "[iiIIIbbbo]", &rule, &decay, &start,
                    &warmup_steps, &decay_steps, &staircase, &every_row, &averages,
                    &numbers) != 0 ||
        (unsigned)rule >= LS_RULE_COUNT || (unsigned)decay > LS_EXPONENTIAL_DECAY ||
        (decay != LS_NO_DECAY && decay_steps <= 0) ||
        json_array_size(numbers) != LS_COUNT(optimizer_numbers))
        return NULL;
    ls_optimizer optimizer = {.rule = (ls_rule)rule,
                              .schedule = {.decay = (ls_decay)decay,
                                           .warmup_steps = (uint64_t)warmup_steps,
                                           .decay_steps = (uint64_t)decay_steps,
                                           .staircase = staircase,
                                           .start = (uint64_t)start},
                              .every_row = every_row,
                              .averages = averages};
    for (size_t i = 0; i < LS_COUNT(optimizer_numbers); i++) {
        const double number = json_number_value(json_array_get(numbers, i));
        memcpy((char *)&optimizer + optimizer_numbers[i], &number, sizeof number);
    }
    ls_tensor *apply = ls_graph_apply(graph, &optimizer, variable, gradient, squared_norm);
    if (apply && json_is_true(json_object_get(entry, "stored")) &&
        apply->operands[0]->op == LS_OP_BROADCAST)
        apply->operands[0]->stored = true;
    return apply;
}

static ls_tensor *add_write(const parser *in, const ls_tensor *wanted, const json_t *entry)
{
    if (in->graph->feeds_closed) return NULL;
    ls_tensor *variable = earlier(in, json_object_get(entry, "to")),
              *a = wanted->operand_count > 0 ? wanted->operands[0] : NULL,
              *b = wanted->operand_count > 1 ? wanted->operands[1] : NULL;
    return wanted->op == LS_OP_APPLY ? add_apply(in->graph, variable, a, b, entry)
                                     : ls_graph_assign(in->graph, variable, a);
}

static ls_tensor *find_feed(const ls_graph *graph, ls_tensor *wanted)
{
    if (wanted->index >= graph->feed_count) return NULL;
    ls_tensor *feed = ls_graph_tensor(graph, wanted->index);
    if (wanted->columns == 0) wanted->columns = feed->columns;
    return feed->op == wanted->op ? feed : NULL;
}

/* ls_graph_combine leaves this out, so that the lookup can be fused with what takes it. */
static bool averages_list_of_one(const ls_tensor *wanted)
{
    if (wanted->op != LS_OP_DIVIDE || wanted->operand_count != 2) return false;
    const ls_tensor *size = wanted->operands[1];
    if (size->op == LS_OP_SQRT) size = size->operands[0];
    return wanted->operands[0]->op == LS_OP_LOOKUP && size->op == LS_OP_LIST_SIZE &&
           size->operands[0]->columns == 1;
}

static ls_tensor *with_baseline(ls_graph *graph, ls_tensor *tensor, const json_t *list)
{
    if (!tensor || !list) return tensor;
    float *baseline =
        json_array_size(list) == tensor->columns ? ls_graph_set_baseline(graph, tensor) : NULL;
    for (size_t i = 0; baseline && i < tensor->columns; i++) {
        baseline[i] = float_of(json_array_get(list, i));
        if (!isfinite(baseline[i])) return NULL;
    }
    return baseline ? tensor : NULL;
}

/* Variables, their writes and baselines have details. All else follows from the table of ops. */
static ls_tensor *build(const parser *in, ls_tensor *wanted, const json_t *entry)
{
    ls_graph *graph = in->graph;
    if (wanted->op == LS_OP_VARIABLE) return add_variable(graph, wanted, entry);
    if (ls_op_writes(wanted->op)) return add_write(in, wanted, entry);
    const bool is_feed = wanted->op == LS_OP_INPUT || wanted->op == LS_OP_IDS;
    ls_tensor *made = graph->feeds_closed && is_feed ? find_feed(graph, wanted)
                      : averages_list_of_one(wanted) ? wanted->operands[0]
                                                     : ls_graph_add_op(graph, *wanted);
    return with_baseline(graph, made, json_object_get(entry, "baseline"));
}

/* To pass over a word of a later release would be to compute something else than it meant. */
static bool refuse_word(ls_graph *graph, const char *kind, const char *word)
{
    (void)ls_graph_refuse(graph, "this release does not know the %s '%.40s'; use a newer lockstep",
                          kind, word);
    graph->mistake.status = LS_UNSUPPORTED;
    return false;
}

static bool read_op(ls_graph *graph, const char *name, ls_op *out)
{
    for (size_t op = 0; name && op < LS_OP_COUNT; op++) {
        *out = (ls_op)op;
        if (strcmp(name, op_names[op]) == 0) return true;
    }
    return name && refuse_word(graph, "op", name);
}

static bool read_field(ls_graph *graph, const char *key, const json_t *value, ls_tensor *to)
{
    for (const struct field *field = fields; field < fields + LS_COUNT(fields); field++) {
        if (strcmp(key, field->key) != 0) continue;
        const json_int_t number = json_integer_value(value);
        memcpy((char *)to + field->offset, &number, field->size);
        return json_is_integer(value) && number >= 0 &&
               (field->size == sizeof number || number <= UINT32_MAX);
    }
    for (size_t i = 0; i < LS_COUNT(other_keys); i++)
        if (strcmp(key, other_keys[i]) == 0) return true;
    return refuse_word(graph, "key", key);
}

static bool read_tensor(const parser *in, json_t *entry, ls_tensor *out)
{
    const json_t *places = json_object_get(entry, "of"),
                 *like = json_object_get(entry, "columns_of");
    const size_t count = json_array_size(places);
    ls_tensor **operands = LS_NEW(&in->graph->arena, ls_tensor *, count);
    *out = (ls_tensor){.rows = LS_BATCH, .operands = operands, .operand_count = count};
    if (!operands || !read_op(in->graph, ls_json_text(entry, "op"), &out->op)) return false;
    for (void *each = json_object_iter(entry); each; each = json_object_iter_next(entry, each))
        if (!read_field(in->graph, json_object_iter_key(each), json_object_iter_value(each), out))
            return false;
    if (like) out->columns = ls_tensor_columns(earlier(in, like));
    for (size_t i = 0; i < count; i++) {
        operands[i] = earlier(in, json_array_get(places, i));
        if (!operands[i]) (void)ls_graph_refuse(in->graph, "an operand is not an earlier tensor");
    }
    return ls_graph_check(in->graph, NULL) == LS_OK;
}

/* A whole graph keeps its numbers too. A part may shrink, where an op would change nothing. */
static ls_tensor *parse_tensor(const parser *in, json_t *entry)
{
    ls_tensor wanted;
    ls_tensor *made = read_tensor(in, entry, &wanted) ? build(in, &wanted, entry) : NULL;
    if (made && (in->graph->feeds_closed || made->number == in->count) &&
        made->rows == wanted.rows && ls_same_positions(made, &wanted) &&
        made->columns == wanted.columns)
        return made;
    return ls_graph_refuse(in->graph, "it is not valid");
}

ls_tensor **ls_graph_parse_part(ls_graph *graph, const json_t *description)
{
    if (ls_graph_check(graph, NULL) != LS_OK) return NULL;
    parser in = {graph, LS_NEW(&graph->arena, ls_tensor *, json_array_size(description))};
    for (; in.made && in.count < json_array_size(description); in.count++) {
        in.made[in.count] = parse_tensor(&in, json_array_get(description, in.count));
        if (in.made[in.count]) continue;
        ls_error_prefix(&graph->mistake, "tensor %zu of the graph", in.count);
        return NULL;
    }
    return in.made;
}

ls_status ls_graph_parse(const json_t *description, ls_graph **out, ls_error *err)
{
    *out = ls_graph_create(true);
    (void)ls_graph_parse_part(*out, description);
    return ls_graph_check(*out, err);
}

json_t *ls_graph_digest(const ls_graph *graph)
{
    ls_writer text = {0};
    json_t *description = ls_graph_describe(graph);
    ls_write_json(&text, description);
    json_decref(description);
    json_t *digest =
        text.failed ? NULL : json_string(ls_digest_of(text.bytes.data, text.bytes.size).hex);
    ls_buffer_release(&text.bytes);
    return digest;
}
