#include "api/upload.h"

#include <stdlib.h>

#include "sys/file_store.h"

#define BATCH_BYTES (256U << 10)
#define UPLOAD_TIMEOUT_MS (6 * HOUR_MS)

struct upload {
    struct api *api;
    struct http_exchange *exchange; /* NULL once that has ended. */
    upload_stored *stored;          /* Or NULL, and then the draft goes to the taker. */
    struct draft_taker taker;
    struct buf gathered;
    bool complete, writing, has_part;

    /* The pool's while `writing`. */
    struct job job;
    char *expected;
    uint64_t announced, size;
    struct buf batch;
    bool is_last, failed;
    struct file_draft *draft;
    struct digest name;
    struct error err;
};

static int store_batch(struct upload *upload, struct error *err)
{
    if (!upload->draft)
        upload->draft = file_draft_begin(upload->api->config.files, upload->announced, err);
    struct file_draft *draft = upload->draft;
    if (!draft)
        return -1;
    int rc = file_draft_append(draft, buf_text(&upload->batch), upload->batch.length, err);
    upload->size += upload->batch.length;
    if (rc == 0 && (!upload->is_last || !upload->stored))
        return 0;

    upload->draft = NULL;
    if (rc == 0)
        return file_draft_finish(draft, upload->expected, &upload->name, err);
    file_draft_abandon(draft);
    return -1;
}

static void write_batch(struct job *job)
{
    struct upload *upload = CONTAINER_OF(job, struct upload, job);
    upload->failed = store_batch(upload, &upload->err) < 0;
    buf_fini(&upload->batch);
}

static void drop_draft(struct job *job)
{
    file_draft_abandon(CONTAINER_OF(job, struct upload, job)->draft);
}

static void free_rest(struct job *job)
{
    struct upload *upload = CONTAINER_OF(job, struct upload, job);
    buf_fini(&upload->gathered);
    free(upload->expected);
    free(upload);
}

static void upload_free(struct upload *upload)
{
    upload->job = (struct job){.work = drop_draft, .done = free_rest};
    if (upload->draft && !upload->api->stopping) { /* If it is, the pool may be gone. */
        pool_submit(upload->api->config.pool, &upload->job);
        return;
    }
    drop_draft(&upload->job);
    free_rest(&upload->job);
}

/* One batch is written while the next is gathered; a client that is faster than the disk waits. */
static void advance(struct upload *upload)
{
    struct error err;
    if (!upload->complete && upload->gathered.length < BATCH_BYTES)
        return;
    if (upload->writing) {
        if (!upload->complete)
            http_pause(upload->exchange);
    } else if (api_check_ready(upload->api, &err) < 0) {
        api_reply_error(upload->exchange, &err);
    } else {
        upload->batch = upload->gathered;
        upload->gathered = (struct buf){0};
        upload->is_last = upload->complete;
        upload->writing = true;
        pool_submit(upload->api->config.pool, &upload->job);
    }
}

static void hand_over(struct upload *upload)
{
    struct file_draft *draft = upload->draft;
    upload->draft = NULL;
    if (upload->stored)
        upload->stored(upload->api, upload->exchange, upload->name.hex, upload->size);
    else
        upload->taker.received(upload->taker.context, draft);
}

static void batch_written(struct job *job)
{
    struct upload *upload = CONTAINER_OF(job, struct upload, job);
    upload->writing = false;
    if (!upload->exchange) {
        upload_free(upload);
        return;
    }
    http_resume(upload->exchange);
    if (upload->failed)
        api_reply_error(upload->exchange, &upload->err);
    else if (upload->is_last)
        hand_over(upload);
    else
        advance(upload);
}

static void on_part(void *context, const char *name)
{
    struct upload *upload = context;
    if (upload->has_part || !text_equal(name, upload->taker.part))
        http_refuse(upload->exchange, 400, "the form must have one part, named \"%s\"",
                    upload->taker.part);
    upload->has_part = true;
}

static void on_data(void *context, const char *data, size_t length)
{
    struct upload *upload = context;
    buf_add(&upload->gathered, data, length);
    advance(upload);
}

static void on_complete(void *context)
{
    struct upload *upload = context;
    upload->complete = true;
    advance(upload);
}

static void on_ended(void *context)
{
    struct upload *upload = context;
    upload->exchange = NULL;
    if (upload->taker.ended)
        upload->taker.ended(upload->taker.context);
    if (!upload->writing)
        upload_free(upload);
}

static struct upload *begin(struct api *api, struct http_exchange *exchange, bool is_form)
{
    size_t announced = http_body_length(exchange);
    struct upload *upload = NEW(struct upload);
    *upload = (struct upload){
        .api = api,
        .exchange = exchange,
        .job = {.work = write_batch, .done = batch_written},
        .announced = announced == SIZE_MAX ? 0 : announced,
    };
    const struct http_receiver receiver = {
        .body_bytes_max = STORED_FILE_BYTES_MAX,
        .body_timeout_ms = UPLOAD_TIMEOUT_MS,
        .authenticated = true,
        .part = is_form ? on_part : NULL,
        .data = on_data,
        .complete = on_complete,
        .ended = on_ended,
        .context = upload,
    };
    http_accept(exchange, &receiver);
    return upload;
}

void upload_start(struct api *api, struct http_exchange *exchange, const char *expected,
                  upload_stored *stored)
{
    struct upload *upload = begin(api, exchange, false);
    upload->stored = stored;
    upload->expected = xstrdup(expected);
}

void upload_to_draft(struct api *api, struct http_exchange *exchange,
                     const struct draft_taker *taker)
{
    begin(api, exchange, taker->part != NULL)->taker = *taker;
}
