#include "cli/commands/dry_run.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/base64.h"
#include "cli/client/upload.h"
#include "cli/frame/resource.h"
#include "cli/output/terminal.h"
#include "cli/views/report_view.h"
#include "sys/file.h"

/* No fleet file can have this key, since `muster apply` drops those that start with "x-". */
#define CONTENTS_KEY "x-contents"

/* Of a file beyond the first two bounds, only the size is sent; beyond the third, nothing. */
#define FILE_BYTES_MAX ((size_t)1 << 20)
#define ALL_BYTES_MAX ((size_t)4 << 20)
#define FILES_MAX 10000

static json_t *encode(const struct buf *bytes)
{
    if (text_is_utf8(buf_text(bytes), bytes->length))
        return json_string(buf_text(bytes));
    char *encoded = base64_encode(bytes->data, bytes->length);
    json_t *content = json_pack("{ss}", "content_base64", encoded);
    free(encoded);
    return content;
}

/* The file's content, or else its size; NULL if it has gone. A binary one would show no lines. */
static json_t *describe_file(const char *path, const char *sha256, size_t *room)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return NULL;
    struct error ignored;
    struct buf bytes = {0};
    size_t bytes_max = *room < FILE_BYTES_MAX ? *room : FILE_BYTES_MAX;
    bool sent = (uint64_t)status.st_size <= bytes_max &&
                file_read(path, bytes_max, &bytes, &ignored) == 0 &&
                !memchr(buf_text(&bytes), '\0', bytes.length) &&
                text_equal(digest_of(buf_text(&bytes), bytes.length).hex, sha256);
    json_t *description = sent ? encode(&bytes) : json_integer(status.st_size);
    *room -= sent ? bytes.length : 0;
    buf_fini(&bytes);
    return description;
}

static int add_contents(struct call *call, json_t *body, json_t *sources)
{
    json_t *missing = upload_find_missing(call->client, sources, call->err);
    if (!missing)
        return -1;
    size_t room = ALL_BYTES_MAX;
    const char *sha256;
    json_t *path, *contents = json_object();
    json_object_foreach(missing, sha256, path) {
        if (json_object_size(contents) < FILES_MAX)
            json_object_set_new(contents, sha256,
                                describe_file(json_string_value(path), sha256, &room));
    }
    if (json_object_size(contents) > 0)
        json_object_set(body, CONTENTS_KEY, contents);
    json_decref(contents);
    json_decref(missing);
    return 0;
}

static int post(struct call *call, const char *route, json_t *body)
{
    progress_show("Waiting for the controller...");
    return resource_request(call, "POST", route, json_incref(body), report_print);
}

int dry_run_request(struct call *call, const char *route, json_t *document, json_t *sources)
{
    json_t *body = json_copy(document);
    int rc = add_contents(call, body, sources) < 0 ? -1 : post(call, route, body);
    json_decref(body);

    /* An older controller makes no diffs, and refuses the key. */
    if (rc < 0 && text_equal(call->err->pointer, "/" CONTENTS_KEY))
        rc = post(call, route, document);
    return rc;
}
