#include "api/history/reader.h"

#include <stdlib.h>

#include "api/frame/request.h"
#include "core/record.h"

void history_reader_begin(struct history_reader *reader, struct request *request,
                          const struct history_source *source, history_step *first,
                          void (*free_owner)(void *reader))
{
    *reader = (struct history_reader){.request = request, .step = first, .source = source};
    request_keep_fetched(request, reader, free_owner);
}

void history_reader_fini(struct history_reader *reader)
{
    free(reader->left.after);
    free(reader->left.before);
}

static void take_step(struct request *request)
{
    struct history_reader *reader = request->fetched;
    reader->failed = reader->step(reader, &reader->err) < 0;
}

int history_reader_advance(struct request *request, struct error *err)
{
    const struct history_reader *reader = request->fetched;
    if (reader->failed) {
        *err = reader->err;
        return -1;
    }
    if (!reader->step)
        return 0;
    struct pool *pool = reader->is_done_reading ? request->api->pool : reader->source->pool;
    return request_work_on(request, pool, take_step, err);
}

/* '0' follows '/', so this key follows the revision's own and all that lie under it. */
static char *key_after(const char *folder, uint64_t revision)
{
    return xasprintf("%s" HISTORY_REVISION "0", folder, revision);
}

void history_reader_seek(struct history_reader *reader, const char *folder, uint64_t after,
                         uint64_t last)
{
    free(reader->left.after);
    free(reader->left.before);
    reader->left.after = key_after(folder, after);
    reader->left.before = key_after(folder, last);
}

struct counted_visit {
    history_visitor *visit;
    void *context;
    char *last_key;
    int count;
};

static int count_record(void *context, const char *key, json_t *body, struct error *err)
{
    struct counted_visit *counted = context;
    xstrset(&counted->last_key, key);
    counted->count++;
    return counted->visit(counted->context, key, body, err);
}

int history_reader_visit(struct history_reader *reader, size_t limit, history_visitor *visit,
                         void *context, struct error *err)
{
    const struct history_source *source = reader->source;
    struct counted_visit counted = {.visit = visit, .context = context};
    struct error cause;
    reader->left.limit = limit;
    int rc = source->read(source->context, &reader->left, count_record, &counted, &cause);
    if (counted.last_key) {
        free(reader->left.after);
        reader->left.after = counted.last_key;
    }
    return rc < 0 ? error_as(err, ERROR_UNAVAILABLE, "cannot read history: %s", cause.text)
                  : counted.count;
}

static int keep_body(void *slot, const char *key, json_t *body, struct error *err)
{
    (void)key, (void)err;
    json_set_ref(slot, body);
    return 0;
}

int history_reader_first(struct history_reader *reader, const char *folder, uint64_t after,
                         uint64_t last, json_t **body, struct error *err)
{
    history_reader_seek(reader, folder, after, last);
    return history_reader_visit(reader, 1, keep_body, body, err) < 0 ? -1 : 0;
}
