/* The parts of the page. Each says in plain words what it shows. */
#ifndef LS_REPORT_SECTIONS_H
#define LS_REPORT_SECTIONS_H

#include "report/findings.h"

typedef struct ls_page {
    ls_html html;
    const ls_findings *findings;
} ls_page;

/* A heading, which names the head if there are several, and then a grid of figures. */
void ls_begin_section(ls_page *page, const char *title, const ls_head *head);
void ls_end_section(ls_page *page);

/* A figure is one, two or three columns wide. Its drawing or table comes first, then its caption.
 */
void ls_begin_figure(ls_page *page, const char *title, size_t width);
void ls_begin_caption(ls_page *page);
void ls_end_figure(ls_page *page);

/* A table's cell with a bar of this share of its width. */
void ls_add_bar(ls_page *page, double share, const char *colour);

/* A metric in large type, above what a constant prediction scores or what it means. */
void ls_add_card(ls_page *page, const char *title, const char *value, const char *note,
                 const char *baseline);

/* Both give a head's score in words and in cards, and then its figures. */
void ls_add_classifier(ls_page *page, const ls_head_findings *own);
void ls_add_regressor(ls_page *page, const ls_head_findings *own);

void ls_add_importance(ls_page *page);
void ls_add_effects(ls_page *page, const ls_head_findings *own);
void ls_add_slices(ls_page *page, const ls_head_findings *own);
void ls_add_drift(ls_page *page); /* a figure */

#endif
