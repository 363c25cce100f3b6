/* A well-formed multipart body gives back its parts, whatever they hold and however it is cut.
 * The input is the parts' contents, with '|' between them. */
#include "http_trial.h"

#define BOUNDARY "--frontier"

static void add_part(struct buf *body, struct buf *expected, const char *name, const char *content,
                     size_t length)
{
    buf_printf(body, BOUNDARY "\r\nContent-Disposition: form-data; name=\"%s\"\r\n\r\n", name);
    buf_add(body, content, length);
    buf_add_text(body, "\r\n");
    buf_printf(expected, "\n--%s\n", name);
    buf_add(expected, content, length);
}

static void expect_heard(const struct buf *request, struct rng *cuts, const struct buf *expected)
{
    struct buf heard = {0};
    http_trial(request->data, request->length, cuts, &heard);
    assert(heard.length == expected->length);
    assert(memcmp(heard.data, expected->data, heard.length) == 0);
    buf_fini(&heard);
}

void fuzz(struct input input)
{
    if (memmem(input.bytes, input.length, BOUNDARY, strlen(BOUNDARY)))
        return;
    struct buf body = {0}, expected = {0}, request = {0};
    buf_add_text(&expected, "POST / {}\n");
    for (size_t at = 0, count = 0; at <= input.length; count++) {
        const char *bar = memchr(input.bytes + at, '|', input.length - at);
        size_t length = bar ? (size_t)(bar - input.bytes) - at : input.length - at;
        add_part(&body, &expected, count_text(count).text, input.bytes + at, length);
        at += length + 1;
    }
    buf_add_text(&body, BOUNDARY "--\r\n");
    buf_printf(&request,
               "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: %zu\r\n"
               "Content-Type: multipart/form-data; boundary=%s\r\n\r\n",
               body.length, &BOUNDARY[2]);
    buf_add(&request, body.data, body.length);

    struct rng cuts = rng_of(input);
    expect_heard(&request, NULL, &expected);
    expect_heard(&request, &cuts, &expected);
    buf_fini(&body);
    buf_fini(&expected);
    buf_fini(&request);
}
