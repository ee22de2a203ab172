#include "distribute/shards/channels.h"

static const char *name_of(const ls_holders *holders, const ls_line *line)
{
    return holders->members[line - holders->lines].name;
}

ls_writer *ls_line_begin(ls_line *line, ls_request_kind kind)
{
    ls_writer_clear(&line->request);
    ls_write_word(&line->request, kind);
    return &line->request;
}

ls_writer *ls_line_begin_write(const ls_holders *holders, ls_line *line, ls_request_kind kind)
{
    ls_writer *request = ls_line_begin(line, kind);
    ls_write_word(request, holders->ticket);
    ls_write_word(request, line->writes++);
    return request;
}

static void send_on(ls_holders *holders, ls_line *line, const ls_writer *request)
{
    ls_error *failure = &holders->failure;
    if (failure->status != LS_OK) return;
    if (request->failed) {
        (void)ls_fail_memory(failure);
    } else if (request->bytes.size > LS_LONGEST_REQUEST) {
        ls_error_set(
            failure, LS_UNSUPPORTED,
            "a step may send at most 1 GiB to one task; lower --batch-size, or use more servers");
    } else if (line->link) {
        failure->status = ls_link_send_written(line->link, request, failure);
        holders->bytes_sent += request->bytes.size;
        line->unanswered++;
    } else {
        ls_service_answer(&holders->own, &request->bytes, &line->reply);
    }
}

void ls_line_send(ls_holders *holders, ls_line *line)
{
    send_on(holders, line, &line->request);
}

void ls_line_accept(ls_holders *holders, ls_line *line)
{
    ls_error *failure = &holders->failure;
    line->reader = ls_reader_of(&line->reply.bytes);
    if (failure->status == LS_OK && line->reply.failed) (void)ls_fail_memory(failure);
    if (failure->status == LS_OK && ls_read_outcome(&line->reader, failure) != LS_OK &&
        !strstr(failure->message, name_of(holders, line)))
        ls_error_prefix(failure, "%s", name_of(holders, line));
    line->reader.failed |= failure->status != LS_OK;
}

ls_reader *ls_line_receive(ls_holders *holders, ls_line *line)
{
    ls_error *failure = &holders->failure;
    do {
        if (line->link && failure->status == LS_OK) {
            failure->status =
                ls_link_receive(line->link, LS_LONGEST_REQUEST, &line->reply.bytes, failure);
            line->unanswered--;
        }
        ls_line_accept(holders, line);
    } while (line->unanswered > 0 && failure->status == LS_OK);
    return &line->reader;
}

void ls_line_finish(ls_holders *holders, const ls_line *line)
{
    if (holders->failure.status == LS_OK)
        (void)ls_reader_finish(&line->reader, name_of(holders, line), &holders->failure);
}

ls_status ls_lines_tell_all(ls_holders *holders, ls_error *err)
{
    for (size_t i = 0; i < holders->count; i++)
        send_on(holders, &holders->lines[i], &holders->lines->request);
    for (size_t i = 0; i < holders->count; i++) {
        (void)ls_line_receive(holders, &holders->lines[i]);
        ls_line_finish(holders, &holders->lines[i]);
    }
    return ls_holders_status(holders, err);
}
