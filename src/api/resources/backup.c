/* The backup, as a stream. The pool makes each piece only when the one before it is being sent, so
 * a slow client holds two pieces and no thread. */
#include <stdlib.h>

#include "api/frame/access.h"
#include "api/frame/request.h"
#include "api/resources/resources.h"
#include "api/resources/routes.h"
#include "backupfile/backup_file.h"
#include "base/log.h"
#include "core/plan.h"
#include "patchstore/patch_store.h"

/* A backup lasts as long as its request does, or the pool has it. */
struct backup_stream {
    struct api *api;
    struct request *request; /* NULL once the request has ended. */
    bool busy, replied;

    /* The rest belongs to the pool while `busy`. */
    struct job job;
    struct backup_writer *writer;
    struct buf piece;
    int more; /* As from backup_writer_next(). */
    struct error err;
};

static void backup_free(struct backup_stream *backup)
{
    struct api *api = backup->api;
    backup_writer_free(backup->writer);
    buf_fini(&backup->piece);
    free(backup);
    api->resources->backing_up = false;
    patch_store_resume_removals(api->resources->patch_store);
}

static void on_request_ended(void *context)
{
    struct backup_stream *backup = context;
    backup->request = NULL;
    if (!backup->busy)
        backup_free(backup);
}

static void make_piece(struct job *job)
{
    struct backup_stream *backup = CONTAINER_OF(job, struct backup_stream, job);
    const struct api_config *config = &backup->api->resources->config;
    if (!backup->writer)
        backup->writer = config->backup_begin(config->context, &backup->err);
    backup->more =
        backup->writer ? backup_writer_next(backup->writer, &backup->piece, &backup->err) : -1;
}

static void ask_for_piece(struct backup_stream *backup)
{
    backup->busy = true;
    pool_submit(backup->api->pool, &backup->job);
}

static bool next_part(void *context, struct buf *out)
{
    struct backup_stream *backup = context;
    if (backup->busy)
        return true;
    if (backup->more < 0 || backup->api->stopping)
        return false;
    http_stream_mark_partial(backup->request->exchange, backup->more > 0);
    buf_add(out, backup->piece.data, backup->piece.length);
    buf_truncate(&backup->piece, 0);
    if (backup->more == 0)
        return false;
    ask_for_piece(backup);
    return true;
}

static void piece_made(struct job *job)
{
    struct backup_stream *backup = CONTAINER_OF(job, struct backup_stream, job);
    backup->busy = false;
    if (backup->more < 0) {
        error_prefix(&backup->err, "the backup failed");
        log_warn("%s", backup->err.text);
    }
    if (!backup->request) {
        backup_free(backup);
        return;
    }
    struct http_exchange *exchange = backup->request->exchange;
    if (backup->replied) {
        http_stream_wake(exchange);
    } else if (backup->more < 0) {
        api_reply_error(exchange, &backup->err);
    } else {
        http_reply_stream(exchange, "application/x-tar", next_part, backup);
        http_stream_mark_partial(exchange, true);
    }
    backup->replied = true;
}

static int plan(struct request *request, const struct core *core, struct change *change,
                struct error *err)
{
    (void)core;
    struct api *api = request->api;
    if (api->resources->backing_up)
        return error_as(err, ERROR_CONFLICT,
                        "another backup is under way; try again when it has ended");
    api->resources->backing_up = true;
    patch_store_pause_removals(api->resources->patch_store); /* The backup may name the files. */
    struct backup_stream *backup =
        request_keep(request, NEW(struct backup_stream), on_request_ended);
    *backup = (struct backup_stream){
        .api = api, .request = request, .job = {.work = make_piece, .done = piece_made}};
    return plan_backup(change);
}

static int stream(struct request *request, struct error *err)
{
    if (api_check_ready(request->api, err) < 0)
        return -1;
    ask_for_piece(request->progress);
    return 0;
}

const struct route backup_routes[] = {
    {"POST", "/api/v1/backup", ROLE_ADMIN, .plan = plan, .stream = stream},
    {0},
};
