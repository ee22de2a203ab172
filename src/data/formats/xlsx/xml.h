/* Reads one XML member of an archive through expat, within limits. */
#ifndef LS_DATA_FORMATS_XLSX_XML_H
#define LS_DATA_FORMATS_XLSX_XML_H

#include "base/error.h"
#include "data/io/archive.h"

/* Names come without their prefixes. Any of these may be NULL. */
typedef struct ls_xml_handlers {
    ls_status (*start)(void *context, const char *name, const char **attributes, ls_error *err);
    ls_status (*end)(void *context, const char *name, ls_error *err);
    ls_status (*text)(void *context, ls_text text, ls_error *err);
    void *context;
} ls_xml_handlers;

typedef struct ls_xml {
    bool ended;

    ls_archive *archive;
    ls_xml_handlers handlers;
    struct XML_ParserStruct *parser;
    ls_buffer chunk;
    bool paused, last_chunk;
    size_t depth;
    size_t unparsed; /* about the bytes since the last tag or text */
    ls_error failure;
} ls_xml;

/* For the current member. It must stay where it is, and be closed after a failure too. */
ls_status ls_xml_open(ls_xml *xml, ls_archive *archive, ls_xml_handlers handlers, ls_error *err);
void ls_xml_close(ls_xml *xml);

/* Calls the handlers until the end, or until one of them has asked for a pause. */
ls_status ls_xml_read(ls_xml *xml, ls_error *err);
void ls_xml_pause(ls_xml *xml);

/* Opens, reads and closes. */
ls_status ls_xml_read_whole(ls_archive *archive, ls_xml_handlers handlers, ls_error *err);

/* Empty if it is absent. */
const char *ls_xml_attribute(const char **attributes, const char *name);

#endif
