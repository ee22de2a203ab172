#include "score/split_network.h"

#include "graph/depth.h"
#include "graph/ops.h"

/* In place of a feed. A label counts as several. */
#define NO_FEED SIZE_MAX
#define SEVERAL_FEEDS (SIZE_MAX - 1)

/* What is known of a tensor. */
typedef struct facts {
    size_t feed;
    bool is_sum;     /* of terms that each have one feed */
    size_t terms;    /* of that sum, with any repeats; or else 1 */
    bool shaped;     /* so that it cannot be fed */
    bool in_tail;    /* the tail computes it or takes it */
    size_t part_end; /* among the parts' columns, or 0 if it is no part */
    ls_tensor *copy; /* in the tail */
} facts;

typedef struct splitting {
    ls_split_network *split;
    ls_mode mode;
    ls_graph *graph;
    facts *facts;                   /* by tensor */
    ls_buffer sums, parts, pending; /* of tensors */
    ls_buffer terms;
    bool failed;
} splitting;

static facts *facts_of(const splitting *in, const ls_tensor *tensor)
{
    return &in->facts[tensor->number];
}

static void push(splitting *in, ls_buffer *list, const ls_tensor *tensor)
{
    in->failed |= !ls_buffer_append(list, &tensor, sizeof(ls_tensor *));
}

static size_t count_of(const ls_buffer *list)
{
    return list->size / sizeof(ls_tensor *);
}

static bool is_feed(const ls_tensor *tensor)
{
    return tensor->op == LS_OP_INPUT || tensor->op == LS_OP_IDS;
}

static size_t feed_of(const splitting *in, const ls_tensor *tensor)
{
    const ls_features *features = &in->split->front.spec->features;
    if (is_feed(tensor) && tensor->index >= features->transform_count) return SEVERAL_FEEDS;
    if (is_feed(tensor)) {
        const ls_transform *ids = features->transforms[tensor->index].weighed;
        return ids ? ls_feed_of(features, ids) : tensor->index;
    }
    size_t feed = NO_FEED;
    for (size_t i = 0; i < tensor->operand_count; i++) {
        const size_t own = facts_of(in, tensor->operands[i])->feed;
        if (own != NO_FEED) feed = feed == NO_FEED || feed == own ? own : SEVERAL_FEEDS;
    }
    return feed;
}

/* The concat that a product takes, perhaps with a factor for each of its columns; or NULL. */
static const ls_tensor *joined_input(const splitting *in, const ls_tensor *product)
{
    const ls_tensor *x = product->operands[0];
    if (x->op == LS_OP_MULTIPLY && facts_of(in, x->operands[1])->feed == NO_FEED &&
        x->operands[0]->columns == x->columns)
        x = x->operands[0];
    return x->op == LS_OP_CONCAT ? x : NULL;
}

static bool is_sum(const splitting *in, const ls_tensor *tensor)
{
    const bool product = tensor->op == LS_OP_MATMUL && joined_input(in, tensor) &&
                         tensor->operands[1]->op == LS_OP_VARIABLE;
    if (!product && tensor->op != LS_OP_ADD) return false;
    const ls_tensor *whole = product ? joined_input(in, tensor) : tensor;
    for (size_t i = 0; i < whole->operand_count; i++) {
        const ls_tensor *operand = whole->operands[i];
        const facts *own = facts_of(in, operand);
        if (own->feed == SEVERAL_FEEDS && (product || !own->is_sum)) return false;
        if (own->feed != NO_FEED && !product && operand->columns != tensor->columns) return false;
    }
    return true;
}

/* A sum that is added to itself doubles its terms, so their count needs a bound. */
static void find_sum(const splitting *in, const ls_tensor *tensor)
{
    enum { TERMS_FOR_EACH_TENSOR = 16 };
    facts *own = facts_of(in, tensor);
    own->terms = 1;
    if (own->feed != SEVERAL_FEEDS || own->shaped || !is_sum(in, tensor)) return;
    const size_t terms = tensor->op == LS_OP_ADD ? facts_of(in, tensor->operands[0])->terms +
                                                       facts_of(in, tensor->operands[1])->terms
                                                 : joined_input(in, tensor)->operand_count;
    own->is_sum = terms <= TERMS_FOR_EACH_TENSOR * ls_graph_size(in->graph);
    if (own->is_sum) own->terms = terms;
}

/* Whether the tail takes it, if it needs it. */
static bool is_cut(const facts *own)
{
    return own->is_sum || (own->feed < SEVERAL_FEEDS && !own->shaped);
}

static void find_facts(const splitting *in, const ls_tensor *result)
{
    const size_t size = ls_graph_size(in->graph);
    for (size_t n = 0; n < size; n++) {
        const ls_tensor *tensor = ls_graph_tensor(in->graph, n);
        in->facts[n].feed = feed_of(in, tensor);
        in->facts[n].shaped = ls_has_positions(tensor);
        find_sum(in, tensor);
    }
    facts_of(in, result)->in_tail = true;
    for (size_t n = size; n-- > 0;) {
        const ls_tensor *tensor = ls_graph_tensor(in->graph, n);
        if (!in->facts[n].in_tail || is_cut(&in->facts[n])) continue;
        for (size_t i = 0; i < tensor->operand_count; i++)
            facts_of(in, tensor->operands[i])->in_tail = true;
    }
}

/* `scaled` is NULL, or has the part's columns times their factors, at the term's first row. */
static void add_term(splitting *in, const ls_tensor *part, ls_tensor *scaled, ls_sum_term term)
{
    facts *own = facts_of(in, part);
    if (own->feed == NO_FEED) return;
    size_t end = scaled ? 0 : own->part_end;
    if (end == 0) {
        end = in->split->part_width += part->columns;
        push(in, &in->parts,
             scaled ? ls_graph_slice(in->graph, scaled, term.first_row, part->columns) : part);
    }
    if (!scaled) own->part_end = end;
    term.feed = own->feed;
    term.part = (ls_range){end - part->columns, part->columns};
    in->failed |= !ls_buffer_append(&in->terms, &term, sizeof term);
}

static void add_sum(splitting *in, const ls_tensor *sum)
{
    ls_split_network *split = in->split;
    const ls_range columns = {split->sum_width, sum->columns};
    split->sum_width += sum->columns;
    push(in, &in->sums, sum);
    for (push(in, &in->pending, sum); in->pending.size > 0;) {
        in->pending.size -= sizeof(ls_tensor *);
        const ls_tensor *tensor = ((ls_tensor **)in->pending.data)[count_of(&in->pending)];
        if (!facts_of(in, tensor)->is_sum) {
            add_term(in, tensor, NULL, (ls_sum_term){.sums = columns, .alone = tensor == sum});
        } else if (tensor->op == LS_OP_ADD) {
            push(in, &in->pending, tensor->operands[0]);
            push(in, &in->pending, tensor->operands[1]);
        } else {
            const ls_tensor *parts = joined_input(in, tensor);
            ls_tensor *scaled = parts == tensor->operands[0] ? NULL : tensor->operands[0];
            ls_sum_term term = {.sums = columns, .matrix = tensor->operands[1]};
            for (size_t i = 0; i < parts->operand_count; i++) {
                add_term(in, parts->operands[i], scaled, term);
                term.first_row += parts->operands[i]->columns;
            }
        }
    }
}

static void add_tail_feed(const splitting *in, const ls_tensor *tensor)
{
    ls_graph *tail = in->split->tail.graph;
    in->split->tail_widths[tail->feed_count] = tensor->columns;
    facts_of(in, tensor)->copy =
        (tensor->op == LS_OP_IDS ? ls_graph_ids : ls_graph_input)(tail, tensor->columns);
}

static void add_tail_feeds(splitting *in)
{
    ls_split_network *split = in->split;
    const ls_spec *spec = split->front.spec;
    /* The graph grows by the slices of scaled parts. */
    for (size_t n = 0, size = ls_graph_size(in->graph); n < size; n++) {
        const ls_tensor *tensor = ls_graph_tensor(in->graph, n);
        if (!in->facts[n].in_tail || !is_cut(&in->facts[n]) || tensor->op == LS_OP_IDS) continue;
        add_sum(in, tensor);
        add_tail_feed(in, tensor);
    }
    split->sum_count = count_of(&in->sums);
    const size_t labels = in->mode == LS_EVALUATE ? spec->heads.feed_count : 0;
    for (size_t i = 0; i < spec->features.transform_count + labels; i++) {
        const ls_tensor *feed = split->front.feeds[i];
        const bool is_label = i >= spec->features.transform_count;
        if (!is_label && (feed->op != LS_OP_IDS || !facts_of(in, feed)->in_tail)) continue;
        if (!is_label) split->id_feeds[split->id_count++] = i;
        add_tail_feed(in, feed);
    }
}

static ls_tensor *copy_into_tail(const splitting *in, const ls_tensor *tensor)
{
    ls_graph *tail = in->split->tail.graph;
    const ls_variable_spec *variable = tensor->variable;
    if (tensor->op == LS_OP_VARIABLE)
        return ls_graph_variable(tail, variable->name, variable->kind, variable->rows,
                                 variable->columns, variable->initializer, variable->scale);
    ls_tensor **operands = LS_NEW(&tail->arena, ls_tensor *, tensor->operand_count);
    if (!operands) return NULL;
    for (size_t i = 0; i < tensor->operand_count; i++)
        operands[i] = facts_of(in, tensor->operands[i])->copy;
    return ls_graph_add_op(tail, (ls_tensor){.op = tensor->op,
                                             LS_SHAPE_OF(tensor),
                                             .window = tensor->window,
                                             .operands = operands,
                                             .operand_count = tensor->operand_count,
                                             .index = tensor->index,
                                             .value = tensor->value});
}

static void add_cost(const splitting *in, const ls_tensor *tensor)
{
    enum { COST_OF_A_VALUE = 16 };
    const facts *own = facts_of(in, tensor);
    const bool in_front = is_cut(own) || (own->shaped && !own->in_tail);
    if (tensor->rows != LS_BATCH || (!own->in_tail && !in_front)) return;
    *(in_front ? &in->split->front_cost : &in->split->tail_cost) +=
        (double)(ls_positions(tensor) * tensor->columns) *
        (double)(ls_depth_of(tensor) + COST_OF_A_VALUE);
}

static ls_status sort_terms(const splitting *in, ls_error *err)
{
    ls_split_network *split = in->split;
    const size_t feeds = split->front.spec->features.transform_count,
                 count = in->terms.size / sizeof(ls_sum_term);
    const ls_sum_term *terms = in->terms.data;
    split->terms = LS_NEW(&split->arena, ls_sum_term, count);
    split->first_terms = LS_NEW(&split->arena, size_t, feeds + 2);
    LS_TRY(ls_arena_check(&split->arena, err));
    for (size_t i = 0; i < count; i++)
        split->first_terms[terms[i].feed + 2]++;
    for (size_t feed = 0; feed < feeds; feed++)
        split->first_terms[feed + 2] += split->first_terms[feed + 1];
    for (size_t i = 0; i < count; i++)
        split->terms[split->first_terms[terms[i].feed + 1]++] = terms[i];
    return LS_OK;
}

static ls_status split_graph(splitting *in, ls_error *err)
{
    ls_split_network *split = in->split;
    const size_t size = ls_graph_size(in->graph);
    ls_tensor *result = split->front.outputs[in->mode == LS_PREDICT ? LS_LOGITS : LS_ROW_LOSSES];
    in->facts = LS_NEW(&split->arena, facts, size);
    split->tail_widths = LS_NEW(&split->arena, size_t, size);
    split->id_feeds = LS_NEW(&split->arena, size_t, split->front.spec->features.transform_count);
    split->tail = (ls_network){.graph = ls_graph_create(false),
                               .spec = split->front.spec,
                               .row_bytes = split->front.row_bytes};
    if (split->arena.failed || !split->tail.graph) return ls_fail_memory(err);
    find_facts(in, result);
    add_tail_feeds(in);
    for (size_t n = 0; n < size; n++) {
        const ls_tensor *tensor = ls_graph_tensor(in->graph, n);
        if (in->facts[n].in_tail && !in->facts[n].copy)
            in->facts[n].copy = copy_into_tail(in, tensor);
        add_cost(in, tensor);
    }
    if (in->failed) return ls_fail_memory(err);
    split->tail.outputs[split->tail.output_count++] = facts_of(in, result)->copy;
    LS_TRY(ls_graph_check(split->tail.graph, err));

    split->front.output_count = split->sum_count > 0 ? LS_SUMS + 1 : 0;
    if (split->sum_count > 0) {
        split->front.outputs[LS_PARTS] =
            ls_graph_concat(in->graph, in->parts.data, count_of(&in->parts));
        split->front.outputs[LS_SUMS] = ls_graph_concat(in->graph, in->sums.data, split->sum_count);
    }
    if (in->mode == LS_PREDICT) split->front.outputs[split->front.output_count++] = result;
    LS_TRY(ls_graph_check(in->graph, err));
    return sort_terms(in, err);
}

ls_status ls_network_split(const ls_spec *spec, ls_mode mode, const ls_examples *layout,
                           ls_split_network *out, ls_error *err)
{
    *out = (ls_split_network){0};
    LS_TRY(ls_network_build(spec, mode, layout, &out->front, err));
    splitting in = {.split = out, .mode = mode, .graph = out->front.graph};
    const ls_status status = split_graph(&in, err);
    ls_buffer_release(&in.sums);
    ls_buffer_release(&in.parts);
    ls_buffer_release(&in.pending);
    ls_buffer_release(&in.terms);
    return status;
}

ls_status ls_split_lay_out_tail(const ls_split_network *split, ls_examples *out, ls_error *err)
{
    const ls_recipe recipe = {.features = &(ls_features){0},
                              .extra_widths = split->tail_widths,
                              .extra_count = split->tail.graph->feed_count};
    return ls_examples_lay_out(recipe, NULL, out, err);
}

void ls_split_network_release(ls_split_network *split)
{
    ls_graph_destroy(split->front.graph);
    ls_graph_destroy(split->tail.graph);
    ls_arena_release(&split->arena);
    *split = (ls_split_network){0};
}
