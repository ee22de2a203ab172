#include "distribute/placement/placement.h"

#include "base/text/text.h"
#include "graph/optimizer.h"
#include <math.h>

size_t ls_partitioner_count(ls_partitioner partitioner, size_t rows, size_t row_bytes)
{
    size_t count = partitioner.most;
    if (partitioner.kind == LS_MIN_SIZE) count = ls_ceil_div(rows * row_bytes, partitioner.bytes);
    if (partitioner.kind == LS_MAX_SIZE)
        count = ls_ceil_div(rows, ls_max(partitioner.bytes / row_bytes, 1));
    return ls_max(ls_min(count, ls_min(partitioner.most, rows)), 1);
}

/* Moves past a colon and a whole number above 0. */
static bool read_field(const char **at, bool is_size, size_t *out)
{
    if (**at != ':') return false;
    const ls_text text = {*at + 1, strcspn(*at + 1, ":")};
    *at = text.bytes + text.length;
    double value = 0;
    if (!(is_size ? ls_parse_size(text, &value) : ls_parse_number(text, &value)) ||
        !(value >= 1 && value < 0x1p62) || (!is_size && value != floor(value)))
        return false;
    *out = (size_t)value;
    return true;
}

static ls_status read_partitioner(const char *text, const char *name, size_t servers,
                                  ls_partitioner *out, ls_error *err)
{
    static const char *const kinds[] = {"fixed", "min-size", "max-size"};
    if (!text) return LS_OK;
    const ls_text kind = {text, strcspn(text, ":")};
    for (size_t i = 0; i < LS_COUNT(kinds); i++) {
        const char *at = text + kind.length;
        *out = (ls_partitioner){.kind = (ls_partitioner_kind)i,
                                .most = i == LS_MIN_SIZE ? servers : SIZE_MAX};
        if (!ls_text_equal(kind, ls_text_of(kinds[i])) ||
            (i != LS_FIXED_SHARDS && !read_field(&at, true, &out->bytes)))
            continue;
        if (((i != LS_FIXED_SHARDS && !*at) || read_field(&at, false, &out->most)) && !*at)
            return LS_OK;
    }
    return ls_refuse(
        err,
        "--%s takes fixed:N, min-size:BYTES[:MOST] or max-size:BYTES[:MOST], with numbers "
        "above 0, such as fixed:4 or max-size:512M; not '%.60s'",
        name, text);
}

ls_status ls_partitioning_read(const ls_partition_options *options, size_t servers, bool by_default,
                               ls_partitioning *out, ls_error *err)
{
    const size_t most = by_default ? servers : 1;
    *out = (ls_partitioning){.input_layer = {.kind = LS_MIN_SIZE, .bytes = 64 << 20, .most = most},
                             .others = {.kind = LS_MIN_SIZE, .bytes = 256 << 10, .most = most},
                             .by_mod = options->by_mod};
    LS_TRY(read_partitioner(options->all, "partitioner", servers, &out->others, err));
    if (options->all) out->input_layer = out->others;
    return read_partitioner(options->input_layer, "input_layer_partitioner", servers,
                            &out->input_layer, err);
}

ls_status ls_partition_variable(const ls_partitioning *rules, const ls_variable_spec *variable,
                                ls_partition *out, ls_error *err)
{
    const bool is_input =
        variable->kind == LS_VARIABLE_TABLE || ls_is_wide_variable(variable->name);
    *out = (ls_partition){
        .rows = variable->rows,
        .count = ls_partitioner_count(is_input ? rules->input_layer : rules->others, variable->rows,
                                      variable->columns * sizeof(float)),
        .by_mod = rules->by_mod && variable->kind == LS_VARIABLE_TABLE};
    if (out->count <= LS_MOST_SLICES) return LS_OK;
    return ls_refuse(err,
                     "the partitioner cuts '%s' into %zu slices, and the most is %d; ask for fewer "
                     "or larger ones",
                     variable->name, out->count, LS_MOST_SLICES);
}
