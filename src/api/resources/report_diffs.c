#include "api/resources/report_diffs.h"

#include "api/frame/content_diff.h"
#include "base/json_size.h"

#define CONTENTS_KEY "x-contents"

/* The changes that come after this much of `before` and `after` have neither, and are counted. */
#define VALUES_BYTES_MAX ((size_t)2 << 20)

static int check_contents(const struct request *request, json_t *contents, struct error *err)
{
    if (!json_get_flag(request->query, "dry_run"))
        return error_invalid(err, "only a dry run takes \"" CONTENTS_KEY "\"; upload the files");
    return content_diffs_check_contents(contents, err);
}

json_t *report_diffs_split_body(struct request *request, struct error *err)
{
    json_t *document = request->body, *contents = json_object_get(document, CONTENTS_KEY);
    if (contents && check_contents(request, contents, err) < 0) {
        error_within(err, CONTENTS_KEY);
        return NULL;
    }
    request->body = json_pack("{sO*}", CONTENTS_KEY, contents);
    json_object_del(document, CONTENTS_KEY);
    return document;
}

/* The spec is a record, which others read meanwhile, so a copy takes its place. Returns the bytes
 * of that. */
static size_t drop_content(json_t *change, const char *side)
{
    json_t *spec = json_copy(json_object_get(change, side));
    if (!spec)
        return 0;
    json_object_del(spec, "content");
    json_object_del(spec, "sources");
    json_object_del(spec, "templates");
    json_object_del(spec, "tree");
    json_put(change, side, spec);
    return json_size_of(spec).bytes;
}

json_t *report_diffs_add(struct request *request)
{
    json_t *changes = json_object_get(request->report, "changes"), *change;
    content_diffs_add(request->api->files, changes, json_object_get(request->body, CONTENTS_KEY));

    size_t i, bytes = 0;
    int64_t left_out = 0;
    json_array_foreach(changes, i, change) {
        if (bytes < VALUES_BYTES_MAX) {
            bytes += drop_content(change, "before") + drop_content(change, "after");
        } else {
            json_object_del(change, "before");
            json_object_del(change, "after");
            left_out++;
        }
    }
    json_put_int(request->report, "values_left_out", left_out);
    return json_incref(request->report);
}
