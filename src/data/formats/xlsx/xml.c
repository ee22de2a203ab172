#include "data/formats/xlsx/xml.h"

#include <expat.h>
#include <stdlib.h>

enum { DEEPEST = 128, LONGEST_TAG = 4 << 20 };

static const char *local_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (*at == ':') return at + 1;
    return name;
}

const char *ls_xml_attribute(const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2)
        if (strcmp(local_name(*attributes), name) == 0) return attributes[1];
    return "";
}

static ls_status refuse(const ls_xml *xml, const char *cause, ls_error *err)
{
    return ls_fail(
        err, LS_BAD_DATA, "{file:%s/%s}, line {line:%lu}, column %lu: the XML is damaged (%s)",
        xml->archive->stream->name, xml->archive->member, XML_GetCurrentLineNumber(xml->parser),
        XML_GetCurrentColumnNumber(xml->parser) + 1, cause);
}

/* expat may call a handler or two more after it is stopped. */
static bool is_running(ls_xml *xml)
{
    xml->unparsed = 0;
    return xml->failure.status == LS_OK;
}

static void stop_unless_ok(ls_xml *xml, ls_status status)
{
    if (status != LS_OK) (void)XML_StopParser(xml->parser, XML_FALSE);
}

static void on_start(void *context, const char *name, const char **attributes)
{
    ls_xml *xml = context;
    const ls_xml_handlers *to = &xml->handlers;
    if (!is_running(xml)) return;
    if (++xml->depth > DEEPEST)
        stop_unless_ok(xml, refuse(xml, "it is nested more than 128 deep", &xml->failure));
    else if (to->start)
        stop_unless_ok(xml, to->start(to->context, local_name(name), attributes, &xml->failure));
}

static void on_end(void *context, const char *name)
{
    ls_xml *xml = context;
    const ls_xml_handlers *to = &xml->handlers;
    xml->depth--;
    if (is_running(xml) && to->end)
        stop_unless_ok(xml, to->end(to->context, local_name(name), &xml->failure));
}

static void on_text(void *context, const char *text, int length)
{
    ls_xml *xml = context;
    const ls_xml_handlers *to = &xml->handlers;
    if (is_running(xml) && to->text)
        stop_unless_ok(xml, to->text(to->context, (ls_text){text, (size_t)length}, &xml->failure));
}

/* Without one there are no entities, which could grow without end or name other files. */
static void on_doctype(void *context, const char *name, const char *system_id,
                       const char *public_id, int has_subset)
{
    (void)name, (void)system_id, (void)public_id, (void)has_subset;
    ls_xml *xml = context;
    stop_unless_ok(xml, refuse(xml, "it has a DOCTYPE, which no workbook does", &xml->failure));
}

ls_status ls_xml_open(ls_xml *xml, ls_archive *archive, ls_xml_handlers handlers, ls_error *err)
{
    /* So that whatever counts or fails our allocations sees these too. */
    static const XML_Memory_Handling_Suite memory = {malloc, realloc, free};
    *xml = (ls_xml){.archive = archive,
                    .handlers = handlers,
                    .parser = XML_ParserCreate_MM(NULL, &memory, NULL)};
    if (!xml->parser) return ls_fail_memory(err);
    XML_SetUserData(xml->parser, xml);
    XML_SetElementHandler(xml->parser, on_start, on_end);
    XML_SetCharacterDataHandler(xml->parser, on_text);
    XML_SetStartDoctypeDeclHandler(xml->parser, on_doctype);
    return LS_OK;
}

void ls_xml_close(ls_xml *xml)
{
    XML_ParserFree(xml->parser);
    ls_buffer_release(&xml->chunk);
    *xml = (ls_xml){0};
}

void ls_xml_pause(ls_xml *xml)
{
    if (!xml->paused) xml->paused = XML_StopParser(xml->parser, XML_TRUE) == XML_STATUS_OK;
}

static ls_status parse_more(ls_xml *xml, enum XML_Status *result, ls_error *err)
{
    if (xml->paused) {
        xml->paused = false;
        *result = XML_ResumeParser(xml->parser);
        return LS_OK;
    }
    if (xml->unparsed > LONGEST_TAG) return refuse(xml, "a tag is longer than 4 MiB", err);
    const ls_byte_source source = ls_archive_bytes(xml->archive);
    xml->chunk.size = 0;
    LS_TRY(source.read(source.context, &xml->chunk, &xml->last_chunk, err));
    xml->unparsed += xml->chunk.size;
    *result = XML_Parse(xml->parser, xml->chunk.data, (int)xml->chunk.size, xml->last_chunk);
    return LS_OK;
}

ls_status ls_xml_read(ls_xml *xml, ls_error *err)
{
    do {
        enum XML_Status result = XML_STATUS_OK;
        LS_TRY(parse_more(xml, &result, err));
        LS_TRY(ls_error_pass(err, &xml->failure));
        const enum XML_Error code = XML_GetErrorCode(xml->parser);
        if (result == XML_STATUS_ERROR)
            return code == XML_ERROR_NO_MEMORY ? ls_fail_memory(err)
                                               : refuse(xml, XML_ErrorString(code), err);
        xml->ended = xml->last_chunk && !xml->paused;
    } while (!xml->ended && !xml->paused);
    return LS_OK;
}

ls_status ls_xml_read_whole(ls_archive *archive, ls_xml_handlers handlers, ls_error *err)
{
    ls_xml xml;
    ls_status status = ls_xml_open(&xml, archive, handlers, err);
    if (status == LS_OK) status = ls_xml_read(&xml, err);
    ls_xml_close(&xml);
    return status;
}
