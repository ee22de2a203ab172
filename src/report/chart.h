/* Charts as inline SVG. They need no style sheet, and their text takes the page's colour. */
#ifndef LS_REPORT_CHART_H
#define LS_REPORT_CHART_H

#include "report/html.h"

/* People who confuse red and green can tell these apart. */
enum { LS_MOST_SERIES = 4 };
extern const char *const ls_colours[LS_MOST_SERIES];

typedef struct ls_point {
    double x, y;
} ls_point;

typedef struct ls_points {
    const ls_point *list;
    size_t count;
} ls_points;

typedef enum ls_tick_style { LS_NUMBER_TICKS, LS_PERCENT_TICKS, LS_DATE_TICKS } ls_tick_style;

typedef struct ls_axis {
    double least, most, step;
    ls_tick_style style;
    const char *title;        /* or NULL */
    const char *const *names; /* of the places 0, 1 and so on, from the top; or NULL */
} ls_axis;

/* The least and the greatest of some numbers. */
typedef struct ls_span {
    double least, most;
} ls_span;

#define LS_EMPTY_SPAN ((ls_span){HUGE_VAL, -HUGE_VAL})

/* What is undefined, or too large to draw, is left out. */
void ls_span_add(ls_span *span, double value);

/* Its ends are round numbers. */
ls_axis ls_axis_over(ls_span span, ls_tick_style style, const char *title);
ls_axis ls_axis_of_names(const char *const *names, size_t count);

typedef struct ls_chart {
    ls_html *html;
    ls_axis x, y;
    double left, next_key;
} ls_chart;

/* The description is for those who cannot see it. */
ls_chart ls_chart_begin(ls_html *html, const char *description, ls_axis x, ls_axis y);
void ls_chart_end(const ls_chart *chart);

void ls_chart_line(const ls_chart *chart, ls_points points, const char *colour);
void ls_chart_dots(const ls_chart *chart, ls_points points, const char *colour);
void ls_chart_cloud(const ls_chart *chart, ls_points points); /* of many faint dots */
void ls_chart_bar(const ls_chart *chart, ls_span across, double height);

/* A dashed line to compare with. */
void ls_chart_guide(const ls_chart *chart, ls_point from, ls_point to);

/* Names a colour, above the chart; or with NULL, the guide. */
void ls_chart_key(ls_chart *chart, const char *name, const char *colour);

#endif
