#include "data/doubts.h"

void ls_doubt_leak(ls_field *field, const ls_evidence *evidence)
{
    if (ls_evidence_is_decisive(evidence, field->kind != LS_CATEGORICAL))
        field->warning = "it alone gives the label away; if it is not known before the label, "
                         "leave it out with --ignore";
}

static void doubt_hash(ls_schema *schema, const json_t *column)
{
    for (int depth = 0; depth < 2 && json_is_object(json_object_get(column, "of")); depth++)
        column = json_object_get(column, "of");
    const ls_field *found = ls_schema_field(schema, ls_json_text(column, "key"));
    if (!ls_json_text_is(column, "type", "hash") || !found || found->kind != LS_CATEGORICAL) return;
    /* From here on, well over half of the values share a bucket. */
    const size_t values = found->all.distinct;
    const json_int_t buckets = json_integer_value(json_object_get(column, "num_buckets"));
    if (values > (size_t)buckets)
        schema->fields[found - schema->fields].warning = ls_arena_format(
            &schema->table.arena,
            "its %zu%s values are hashed into %lld buckets, so most collide; give it "
            "more buckets than values",
            values, found->all.has_more ? " or more" : "", buckets);
}

ls_status ls_doubt_hashes(ls_schema *schema, const json_t *description, ls_error *err)
{
    for (size_t half = 0; half < LS_HALF_COUNT; half++) {
        const json_t *columns = json_object_get(description, ls_half_settings[half]);
        for (size_t i = 0; i < json_array_size(columns); i++) {
            const json_t *column = json_array_get(columns, i),
                         *shared = json_object_get(column, "of");
            doubt_hash(schema, column);
            for (size_t n = 0; n < json_array_size(shared); n++)
                doubt_hash(schema, json_array_get(shared, n));
        }
    }
    return ls_arena_check(&schema->table.arena, err);
}
