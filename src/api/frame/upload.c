#include "api/frame/upload.h"

#include <stdlib.h>
#include <string.h>

#include "api/frame/access.h"
#include "sys/file_store.h"

/* An upload keeps two batches of about this size in memory. Beyond that, its client waits. */
#define BATCH_BYTES (256U << 10)

/* Long enough for the largest stored file over a slow link. A slower upload is refused. */
#define UPLOAD_TIMEOUT_MS (6 * HOUR_MS)

/* The bytes that have arrived for each file. Several short files can share one batch. */
struct upload_batch {
    struct buf bytes[UPLOAD_FILES_MAX];
    size_t count;  /* How many files have begun, in this batch or before it. */
    size_t length; /* Of all its buffers together. */
};

struct body_upload {
    struct api *api;
    struct http_exchange *exchange; /* NULL once the exchange has ended. */
    upload_stored *stored;          /* If NULL, the drafts go to `receiver`. */
    struct draft_receiver receiver;
    struct upload_batch gathered;
    bool complete, writing;

    /* The rest belongs to the pool while `writing`. */
    struct job job;
    char *expected;
    uint64_t announced, size;
    struct upload_batch batch;
    bool is_last, failed;
    struct file_draft *drafts[UPLOAD_FILES_MAX];
    struct digest name;
    struct error err;
};

static void drop_bytes(struct upload_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        buf_fini(&batch->bytes[i]);
}

static void drop_drafts(struct job *job)
{
    struct body_upload *upload = CONTAINER_OF(job, struct body_upload, job);
    for (size_t i = 0; i < UPLOAD_FILES_MAX; i++) {
        file_draft_abandon(upload->drafts[i]);
        upload->drafts[i] = NULL;
    }
}

static int append(struct body_upload *upload, struct file_draft **draft, const struct buf *bytes,
                  struct error *err)
{
    uint64_t to_come = upload->announced ? upload->announced - upload->size : 0;
    if (!*draft)
        *draft = file_draft_begin(upload->api->files, to_come, err);
    upload->size += bytes->length;
    return *draft ? file_draft_append(*draft, buf_text(bytes), bytes->length, err) : -1;
}

static int store_batch(struct body_upload *upload, struct error *err)
{
    for (size_t i = 0; i < upload->batch.count; i++) {
        if (append(upload, &upload->drafts[i], &upload->batch.bytes[i], err) < 0)
            return -1;
    }
    if (!upload->is_last || !upload->stored)
        return 0;
    struct file_draft *draft = upload->drafts[0];
    upload->drafts[0] = NULL;
    return file_draft_finish(draft, upload->expected, &upload->name, err);
}

static void write_batch(struct job *job)
{
    struct body_upload *upload = CONTAINER_OF(job, struct body_upload, job);
    upload->failed = store_batch(upload, &upload->err) < 0;
    drop_bytes(&upload->batch);
    if (upload->failed)
        drop_drafts(job);
}

static void free_rest(struct job *job)
{
    struct body_upload *upload = CONTAINER_OF(job, struct body_upload, job);
    drop_bytes(&upload->gathered);
    free(upload->expected);
    free(upload);
}

static void upload_free(struct body_upload *upload)
{
    upload->job = (struct job){.work = drop_drafts, .done = free_rest};
    if (upload->drafts[0] && !upload->api->stopping) { /* A stop may have freed the pool. */
        pool_submit(upload->api->pool, &upload->job);
        return;
    }
    drop_drafts(&upload->job);
    free_rest(&upload->job);
}

/* One batch is written while the next is gathered; a client that is faster than the disk waits. */
static void advance(struct body_upload *upload)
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
        upload->gathered = (struct upload_batch){.count = upload->batch.count};
        upload->is_last = upload->complete;
        upload->writing = true;
        pool_submit(upload->api->pool, &upload->job);
    }
}

static void hand_over(struct body_upload *upload)
{
    if (upload->stored) {
        upload->stored(upload->api, upload->exchange, upload->name.hex, upload->size);
        return;
    }
    upload->receiver.received(upload->receiver.context, upload->drafts, upload->batch.count);
    memset(upload->drafts, 0, sizeof(upload->drafts));
}

static void batch_written(struct job *job)
{
    struct body_upload *upload = CONTAINER_OF(job, struct body_upload, job);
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
    struct body_upload *upload = context;
    struct error err;
    if (upload->gathered.count == UPLOAD_FILES_MAX)
        http_refuse(upload->exchange, 400, "send at most %d files at once", UPLOAD_FILES_MAX);
    else if (upload->receiver.part(upload->receiver.context, name, &err) < 0)
        api_reply_error(upload->exchange, &err);
    else
        upload->gathered.count++;
}

static void on_data(void *context, const char *data, size_t length)
{
    struct body_upload *upload = context;
    buf_add(&upload->gathered.bytes[upload->gathered.count - 1], data, length);
    upload->gathered.length += length;
    advance(upload);
}

static void on_complete(void *context)
{
    struct body_upload *upload = context;
    if (upload->gathered.count == 0) {
        http_refuse(upload->exchange, 400, "the form holds no file");
        return;
    }
    upload->complete = true;
    advance(upload);
}

static void on_ended(void *context)
{
    struct body_upload *upload = context;
    upload->exchange = NULL;
    if (upload->receiver.ended)
        upload->receiver.ended(upload->receiver.context);
    if (!upload->writing)
        upload_free(upload);
}

static struct body_upload *begin(struct api *api, struct http_exchange *exchange, bool is_form)
{
    size_t announced = http_body_length(exchange);
    struct body_upload *upload = NEW(struct body_upload);
    *upload = (struct body_upload){
        .api = api,
        .exchange = exchange,
        .gathered = {.count = is_form ? 0 : 1},
        .job = {.work = write_batch, .done = batch_written},
        .announced = announced == SIZE_MAX ? 0 : announced,
    };
    const struct http_receiver http = {
        .body_bytes_max = STORED_FILE_BYTES_MAX,
        .body_timeout_ms = UPLOAD_TIMEOUT_MS,
        .authenticated = true,
        .part = is_form ? on_part : NULL,
        .data = on_data,
        .complete = on_complete,
        .ended = on_ended,
        .context = upload,
    };
    http_accept(exchange, &http);
    return upload;
}

void upload_start(struct api *api, struct http_exchange *exchange, const char *expected,
                  upload_stored *stored)
{
    struct body_upload *upload = begin(api, exchange, false);
    upload->stored = stored;
    upload->expected = xstrdup(expected);
}

void upload_to_draft(struct api *api, struct http_exchange *exchange,
                     const struct draft_receiver *receiver)
{
    begin(api, exchange, receiver->part != NULL)->receiver = *receiver;
}
