#include "backend/profile.h"

#include <math.h>

ls_activity ls_activity_of(const ls_tensor *op)
{
    switch (op ? op->op : LS_OP_BROADCAST) {
    case LS_OP_IDS:
    case LS_OP_VARIABLE:
    case LS_OP_CONSTANT:
    case LS_OP_ROW_COUNT:
    case LS_OP_AVERAGE_RATE:
    case LS_OP_SLICE:
    case LS_OP_DROPOUT:
    case LS_OP_LIST_SIZE:
    case LS_OP_SOFTMAX:
    case LS_OP_SOFTMAX_LOSS:
    case LS_OP_SUM_COLUMNS:
    case LS_OP_ASSIGN: LS_CASES(LS_ELEMENTWISE_OPS) break;
    case LS_OP_INPUT:
    case LS_OP_CONCAT:
    case LS_OP_LOOKUP:
    case LS_OP_COMBINE:
    case LS_OP_INDICATOR: return LS_GATHERING;
    case LS_OP_MATMUL: return LS_FORWARD_PRODUCTS;
    case LS_OP_MATMUL_BACK: return LS_BACKWARD_PRODUCTS;
    case LS_OP_OUTER_SUM:
    case LS_OP_SUM_ROWS: return LS_WEIGHT_GRADIENTS;
    case LS_OP_COMBINE_GRAD:
    case LS_OP_SCATTER_SUM:
    case LS_OP_TABLE_SQUARES: return LS_TABLE_UPDATES;
    case LS_OP_APPLY:
        return op->variable->kind == LS_VARIABLE_TABLE ? LS_TABLE_UPDATES : LS_OPTIMIZER;
    }
    return LS_OTHER_OPS;
}

json_t *ls_step_times_describe(const ls_step_times *profile, double total)
{
    static const char *const names[LS_ACTIVITY_COUNT] = {
        "gathering", "forward_products", "backward_products", "weight_gradients",
        "optimizer", "table_updates",    "other_ops"};
    json_t *shares = json_object();
    double rest = 1;
    for (size_t i = 0; i < LS_ACTIVITY_COUNT; i++) {
        const double share = profile->seconds[i] / total;
        shares = ls_json_put(shares, names[i], json_real(share));
        rest -= share;
    }
    return ls_json_put(shares, "waiting", json_real(fmax(rest, 0)));
}
