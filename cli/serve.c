#include "serve.h"

#include "print.h"

static void print_line(const char *text, bool is_warning)
{
    flockfile(stderr); /* models are loaded on a thread of their own */
    if (is_warning) (void)fputs("lockstep: warning: ", stderr);
    print_text(stderr, text, 0);
    (void)fputs("\n", stderr);
    funlockfile(stderr);
}

static void print_news(const void *context, serve_news kind, const char *text)
{
    const arguments *args = context;
    if (kind == SERVE_LISTENING && has(args, OPTION_JSON)) {
        (void)printf("{\"url\": \"%s\"}\n", text);
        (void)fflush(stdout);
    }
    if (kind != SERVE_WARNING && has(args, OPTION_QUIET)) return;
    if (kind == SERVE_LISTENING)
        (void)fprintf(stderr, "Serving at %s\n", text);
    else
        print_line(text, kind == SERVE_WARNING);
}

ls_status run_serve(const arguments *args, ls_error *err)
{
    return serve(args->operands.words[0], args->settings, (serve_listener){print_news, args}, err);
}
