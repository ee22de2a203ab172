/* Draws how the loss fell, for the page and for ls_draw_learning_curve. */
#ifndef LS_REPORT_LEARNING_CURVE_H
#define LS_REPORT_LEARNING_CURVE_H

#include "report/html.h"
#include "score/model.h"

/* Adds the chart that the model's checkpoint holds. False if there is none, as in an export. */
bool ls_add_learning_curve(ls_html *html, const ls_model *model, bool own_losses);

#endif
