/* Bodies of the type multipart/form-data, taken apart as they arrive. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "http/server_private.h"

#define FORM_BUFFER_BYTES (64U << 10) /* Also the longest header of a part. */
#define FORM_TYPE MHD_HTTP_POST_ENCODING_MULTIPART_FORMDATA

struct form {
    struct MHD_PostProcessor *parser;
    char *name;    /* Of the part that is arriving. */
    bool has_data; /* Until it has, the parser may announce the same part again. */
};

static enum MHD_Result take_piece(void *context, enum MHD_ValueKind kind, const char *name,
                                  const char *filename, const char *type, const char *encoding,
                                  const char *data, uint64_t offset, size_t length)
{
    (void)kind, (void)filename, (void)type, (void)encoding;
    struct http_exchange *exchange = context;
    struct form *form = exchange->form;
    if (!name || exchange->response)
        return MHD_NO;
    if (offset == 0 && (form->has_data || !text_equal(name, form->name))) {
        xstrset(&form->name, name);
        exchange->receiver.part(exchange->receiver.context, name);
    }
    form->has_data = offset + length > 0;
    if (!exchange->response)
        exchange->receiver.data(exchange->receiver.context, data, length);
    return MHD_YES;
}

static void refuse_malformed(struct http_exchange *exchange)
{
    http_refuse(exchange, MHD_HTTP_BAD_REQUEST,
                "the body is not a whole " FORM_TYPE " document with a name on each part");
}

bool form_begin(struct http_exchange *exchange)
{
    const char *type = http_header(exchange, "Content-Type");
    struct MHD_PostProcessor *parser = NULL;
    if (type && strncasecmp(type, FORM_TYPE, strlen(FORM_TYPE)) == 0)
        parser = MHD_create_post_processor(exchange->mhd, FORM_BUFFER_BYTES, take_piece, exchange);
    if (!parser) {
        http_refuse(exchange, MHD_HTTP_BAD_REQUEST,
                    "this request needs a body of the type " FORM_TYPE ", with a boundary");
        return false;
    }
    exchange->form = NEW(struct form);
    exchange->form->parser = parser;
    return true;
}

void form_feed(struct http_exchange *exchange, const char *data, size_t length)
{
    if (MHD_post_process(exchange->form->parser, data, length) == MHD_NO)
        refuse_malformed(exchange);
}

bool form_drop(struct http_exchange *exchange)
{
    struct form *form = exchange->form;
    if (!form)
        return true;
    bool whole = MHD_destroy_post_processor(form->parser) == MHD_YES;
    free(form->name);
    free(form);
    exchange->form = NULL;
    return whole;
}

void form_end(struct http_exchange *exchange)
{
    if (!form_drop(exchange))
        refuse_malformed(exchange);
}
