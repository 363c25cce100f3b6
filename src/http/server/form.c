#include "http/server/form.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/mem.h"
#include "base/text.h"
#include "http/server/head.h"

/* The parser's memory for one body. A part with a longer header makes the form malformed. */
#define FORM_BUFFER_BYTES (64U << 10)

struct http_form {
    struct MHD_PostProcessor *parser;
    http_form_sink *sink;
    void *context;
    char *name;    /* Of the part that is arriving. */
    bool has_data; /* Until a part has data, the parser may announce it again. */
};

static enum MHD_Result take_piece(void *context, enum MHD_ValueKind kind, const char *name,
                                  const char *filename, const char *type, const char *encoding,
                                  const char *data, uint64_t offset, size_t length)
{
    (void)kind, (void)filename, (void)type, (void)encoding;
    struct http_form *form = context;
    if (!name)
        return MHD_NO;
    bool is_new = offset == 0 && (form->has_data || !text_equal(name, form->name));
    if (is_new)
        xstrset(&form->name, name);
    form->has_data = offset + length > 0;
    return form->sink(form->context, is_new ? name : NULL, data, length) ? MHD_YES : MHD_NO;
}

struct http_form *http_form_new(struct MHD_Connection *mhd, http_form_sink *sink, void *context)
{
    const char *type = http_head_header(mhd, "Content-Type");
    if (!type || strncasecmp(type, HTTP_FORM_TYPE, strlen(HTTP_FORM_TYPE)) != 0)
        return NULL;
    struct http_form *form = NEW(struct http_form);
    form->sink = sink;
    form->context = context;
    form->parser = MHD_create_post_processor(mhd, FORM_BUFFER_BYTES, take_piece, form);
    if (form->parser)
        return form;
    free(form);
    return NULL;
}

bool http_form_feed(struct http_form *form, const char *data, size_t length)
{
    return MHD_post_process(form->parser, data, length) == MHD_YES;
}

bool http_form_finish(struct http_form *form)
{
    if (!form)
        return true;
    bool whole = MHD_destroy_post_processor(form->parser) == MHD_YES;
    free(form->name);
    free(form);
    return whole;
}
