#include "report/chart.h"

#include <math.h>

const char *const ls_colours[LS_MOST_SERIES] = {"#2563a8", "#e07b1a", "#1a9e77", "#a3529e"};

enum { WIDTH = 320, HEIGHT = 240, TOP = 24, BOTTOM = HEIGHT - 38, RIGHT = WIDTH - 18 };
enum { LONGEST_PLACE = 19 };
static const double letter_width = 7; /* in the widest of the usual fonts */

void ls_span_add(ls_span *span, double value)
{
    if (fabs(value) < 1e300) *span = (ls_span){fmin(span->least, value), fmax(span->most, value)};
}

/* The least of 1, 2 and 5 times a power of ten that is so large. */
static double round_step(double least)
{
    double power = 1;
    while (power > least)
        power /= 10;
    while (10 * power <= least)
        power *= 10;
    return power * (least <= power ? 1 : least <= 2.001 * power ? 2 : least <= 5 * power ? 5 : 10);
}

ls_axis ls_axis_over(ls_span span, ls_tick_style style, const char *title)
{
    enum { STEPS = 5 };
    if (!(span.least <= span.most)) span = (ls_span){0, 1};
    const double size = fmax(fabs(span.least), fabs(span.most));
    if (span.most - span.least <= 1e-12 * size + 1e-100) {
        const double margin = size > 1e-100 ? size / 10 : 1;
        span = (ls_span){span.least - margin, span.most + margin};
    }
    const double wanted = span.most / STEPS - span.least / STEPS;
    const double step = round_step(style == LS_DATE_TICKS ? fmax(wanted, 1) : wanted);
    return (ls_axis){.least = floor(span.least / step + 1e-9) * step,
                     .most = ceil(span.most / step - 1e-9) * step,
                     .step = step,
                     .style = style,
                     .title = title};
}

ls_axis ls_axis_of_names(const char *const *names, size_t count)
{
    return (ls_axis){.least = (double)count - 0.5, .most = -0.5, .names = names};
}

static size_t tick_count(const ls_axis *axis)
{
    if (axis->names) return (size_t)(axis->least - axis->most);
    return (size_t)round((axis->most - axis->least) / axis->step) + 1;
}

static double tick_at(const ls_axis *axis, size_t index)
{
    return axis->names ? (double)index : axis->least + (double)index * axis->step;
}

static ls_phrase tick_name(const ls_axis *axis, size_t index)
{
    static const char *const suffixes[] = {"", "k", "M", "B"};
    if (axis->names) return ls_shortened(axis->names[index], LONGEST_PLACE);
    const double value = tick_at(axis, index);
    if (axis->style == LS_DATE_TICKS) return ls_date_phrase(value);
    double scale = axis->style == LS_PERCENT_TICKS ? 100 : 1;
    size_t thousands = 0;
    for (; axis->step * scale > 1999 && thousands < 3; thousands++)
        scale /= 1000;
    int decimals = 0;
    double step = axis->step * scale;
    for (; step < 0.999; decimals++)
        step *= 10;
    const bool zero = fabs(value) < axis->step / 2;
    ls_phrase name = ls_with_decimals(zero ? 0 : value * scale, zero ? 0 : decimals);
    const char *suffix = axis->style == LS_PERCENT_TICKS ? "%" : suffixes[zero ? 0 : thousands];
    memcpy(name.text + strlen(name.text), suffix, strlen(suffix) + 1);
    return name;
}

static double width_of(const char *text)
{
    double width = 0;
    /* Characters from U+3000 on are mostly twice as wide. */
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        width += (*at & 0xc0) == 0x80 ? 0 : *at >= 0xe3 ? 2 * letter_width : letter_width;
    return width;
}

static double widest_tick(const ls_axis *axis)
{
    double widest = 0;
    for (size_t i = 0; i < tick_count(axis); i++)
        widest = fmax(widest, width_of(tick_name(axis, i).text));
    return widest;
}

static double share_of(const ls_axis *axis, double value)
{
    return fmin(fmax((value - axis->least) / (axis->most - axis->least), 0), 1);
}

static double x_of(const ls_chart *chart, double value)
{
    return chart->left + (RIGHT - chart->left) * share_of(&chart->x, value);
}

static double y_of(const ls_chart *chart, double value)
{
    return BOTTOM - (BOTTOM - TOP) * share_of(&chart->y, value);
}

static void add_grid(const ls_chart *chart)
{
    ls_html *html = chart->html;
    ls_html_add(html, "<path stroke=\"currentColor\" opacity=\".12\" d=\"");
    for (size_t i = 0; i < tick_count(&chart->x); i++)
        ls_html_add(html, "M%f %zuV%zu", x_of(chart, tick_at(&chart->x, i)), (size_t)TOP,
                    (size_t)BOTTOM);
    for (size_t i = 0; i < tick_count(&chart->y); i++)
        ls_html_add(html, "M%f %fH%zu", chart->left, y_of(chart, tick_at(&chart->y, i)),
                    (size_t)RIGHT);
    ls_html_add(html, "\"/>");
}

static void add_axes(const ls_chart *chart)
{
    ls_html *html = chart->html;
    const size_t count = tick_count(&chart->x);
    const double widest = widest_tick(&chart->x), gap = (RIGHT - chart->left) / (double)(count - 1);
    ls_html_add(html, "<g opacity=\".75\" text-anchor=\"middle\">");
    for (size_t i = 0; i < count; i += (size_t)((widest + 4) / gap) + 1) {
        const ls_phrase name = tick_name(&chart->x, i);
        const double x = x_of(chart, tick_at(&chart->x, i));
        if (x + width_of(name.text) / 2 <= WIDTH)
            ls_html_add(html, "<text x=\"%f\" y=\"%f\">%s</text>", x, BOTTOM + 15.0, name.text);
    }
    for (size_t i = 0; i < tick_count(&chart->y); i++)
        ls_html_add(html, "<text x=\"%f\" y=\"%f\" text-anchor=\"end\">%s</text>", chart->left - 6,
                    y_of(chart, tick_at(&chart->y, i)) + 4, tick_name(&chart->y, i).text);
    if (chart->x.title)
        ls_html_add(html, "<text x=\"%f\" y=\"%f\">%s</text>", (chart->left + RIGHT) / 2,
                    HEIGHT - 5.0, ls_shortened(chart->x.title, 34).text);
    if (chart->y.title)
        ls_html_add(html, "<text transform=\"translate(10 %f) rotate(-90)\">%s</text>",
                    (TOP + BOTTOM) / 2.0, ls_shortened(chart->y.title, 34).text);
    ls_html_add(html, "</g>");
}

ls_chart ls_chart_begin(ls_html *html, const char *description, ls_axis x, ls_axis y)
{
    const double margin = widest_tick(&y) + (y.title ? 24 : 10);
    const ls_chart chart = {.html = html, .x = x, .y = y, .left = fmin(margin, 0.6 * WIDTH)};
    ls_html_add(html,
                "<svg width=\"%zu\" height=\"%zu\" viewBox=\"0 0 %zu %zu\" font-size=\"11\" "
                "fill=\"currentColor\" role=\"img\" aria-label=\"%s\">",
                (size_t)WIDTH, (size_t)HEIGHT, (size_t)WIDTH, (size_t)HEIGHT, description);
    add_grid(&chart);
    add_axes(&chart);
    return chart;
}

void ls_chart_end(const ls_chart *chart)
{
    ls_html_add(chart->html, "</svg>");
}

void ls_chart_line(const ls_chart *chart, ls_points points, const char *colour)
{
    ls_html_add(chart->html,
                "<polyline fill=\"none\" stroke=\"%s\" stroke-width=\"2\" "
                "stroke-linejoin=\"round\" points=\"",
                colour);
    for (const ls_point *each = points.list; each < points.list + points.count; each++)
        if (isfinite(each->y))
            ls_html_add(chart->html, "%f,%f ", x_of(chart, each->x), y_of(chart, each->y));
    ls_html_add(chart->html, "\"/>");
}

static void add_circles(const ls_chart *chart, ls_points points, double radius)
{
    for (const ls_point *each = points.list; each < points.list + points.count; each++)
        if (isfinite(each->x) && isfinite(each->y))
            ls_html_add(chart->html, "<circle cx=\"%f\" cy=\"%f\" r=\"%f\"/>", x_of(chart, each->x),
                        y_of(chart, each->y), radius);
    ls_html_add(chart->html, "</g>");
}

void ls_chart_dots(const ls_chart *chart, ls_points points, const char *colour)
{
    ls_html_add(chart->html, "<g fill=\"%s\">", colour);
    add_circles(chart, points, chart->y.names || points.count == 1 ? 4 : 2.5);
}

void ls_chart_cloud(const ls_chart *chart, ls_points points)
{
    ls_html_add(chart->html, "<g fill=\"%s\" fill-opacity=\".3\">", ls_colours[0]);
    add_circles(chart, points, 1.8);
}

void ls_chart_bar(const ls_chart *chart, ls_span across, double height)
{
    const double left = x_of(chart, across.least), top = y_of(chart, height);
    ls_html_add(chart->html, "<rect x=\"%f\" y=\"%f\" width=\"%f\" height=\"%f\" fill=\"%s\"/>",
                left + 0.4, top, fmax(x_of(chart, across.most) - left - 0.8, 0), BOTTOM - top,
                ls_colours[0]);
}

static void add_dashes(ls_html *html, ls_point from, ls_point to)
{
    ls_html_add(html,
                "<path d=\"M%f %fL%f %f\" stroke=\"currentColor\" stroke-dasharray=\"4 3\" "
                "opacity=\".6\"/>",
                from.x, from.y, to.x, to.y);
}

void ls_chart_guide(const ls_chart *chart, ls_point from, ls_point to)
{
    add_dashes(chart->html, (ls_point){x_of(chart, from.x), y_of(chart, from.y)},
               (ls_point){x_of(chart, to.x), y_of(chart, to.y)});
}

void ls_chart_key(ls_chart *chart, const char *name, const char *colour)
{
    const double x = chart->next_key;
    if (colour)
        ls_html_add(chart->html, "<circle cx=\"%f\" cy=\"8\" r=\"4\" fill=\"%s\"/>", x + 7, colour);
    else
        add_dashes(chart->html, (ls_point){x, 8}, (ls_point){x + 11, 8});
    ls_html_add(chart->html, "<text x=\"%f\" y=\"12\" opacity=\".75\">%s</text>", x + 15, name);
    chart->next_key += width_of(name) + 24;
}
