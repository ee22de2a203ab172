#include "base/proto/proto_schema.h"

static bool is_well_typed(ls_proto_field field, ls_proto_kind kind)
{
    const ls_proto_type type = ls_proto_type_of(kind);
    if (field.type == type) return true;
    if (field.type != LS_PROTO_BYTES) return false;
    while (field.bytes.left > 0) /* packed numbers */
        (void)ls_proto_number(&field.bytes, type);
    return !field.bytes.failed;
}

ls_status ls_proto_check(ls_proto message, const ls_proto_schema *schema, ls_error *err)
{
    struct {
        ls_proto rest;
        const ls_proto_schema *schema;
    } open[LS_PROTO_DEEPEST] = {{.rest = message, .schema = schema}};
    for (size_t depth = 1; depth > 0;) {
        ls_proto *rest = &open[depth - 1].rest;
        if (rest->left == 0) {
            depth--;
            continue;
        }
        const size_t offset = (size_t)(rest->next - message.next);
        ls_proto_field field;
        if (!ls_proto_next(rest, &field))
            return ls_fail(err, LS_DAMAGED, "the field at byte %zu is malformed or cut short",
                           offset);
        const ls_proto_schema *known = open[depth - 1].schema;
        while (known->name && known->number != field.number)
            known++;
        if (known->name && !is_well_typed(field, known->kind))
            return ls_fail(err, LS_DAMAGED, "the field '%s' at byte %zu has the wrong type",
                           known->name, offset);
        if (!known->fields) continue;
        open[depth].rest = field.bytes;
        open[depth++].schema = known->fields;
    }
    return LS_OK;
}
