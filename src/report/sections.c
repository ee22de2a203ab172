#include "report/sections.h"

void ls_begin_section(ls_page *page, const char *title, const ls_head *head)
{
    ls_html_add(&page->html, "<section><h2>%s", title);
    if (head && head->name)
        ls_html_add(&page->html, ": <bdi>%s</bdi>", ls_short_name(head->name).text);
    ls_html_add(&page->html, "</h2><div class=\"grid\">\n");
}

void ls_end_section(ls_page *page)
{
    ls_html_add(&page->html, "</div></section>\n");
}

void ls_begin_figure(ls_page *page, const char *title, size_t width)
{
    ls_html_add(&page->html, "<figure class=\"w%zu\"><h3>%s</h3>", width,
                ls_short_name(title).text);
}

void ls_begin_caption(ls_page *page)
{
    ls_html_add(&page->html, "<figcaption>");
}

void ls_end_figure(ls_page *page)
{
    ls_html_add(&page->html, "</figcaption></figure>\n");
}

void ls_add_bar(ls_page *page, double share, const char *colour)
{
    ls_html_add(&page->html,
                "<td class=\"bar\"><svg width=\"100%%\" height=\"12\" aria-hidden=\"true\">"
                "<rect width=\"%f%%\" height=\"12\" rx=\"2\" fill=\"%s\"/></svg></td>",
                share > 0 ? 100 * fmin(share, 1) : 0, colour);
}

void ls_add_card(ls_page *page, const char *title, const char *value, const char *note,
                 const char *baseline)
{
    ls_html_add(&page->html, "<div><dt>%s</dt><dd><b>%s</b>%s%s%s</dd></div>", title, value, note,
                baseline ? " " : "", baseline ? baseline : "");
}
