#include "canned/canned.h"

#define ROW(...) {__VA_ARGS__},

const ls_canned_model ls_canned_models[] = {LS_CANNED_MODELS(ROW){0}};
