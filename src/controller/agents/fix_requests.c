#include "controller/agents/fix_requests.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/list.h"
#include "checks/kinds.h"
#include "core/link.h"
#include "core/plan.h"
#include "link/wire/fix.h"
#include "sys/clock.h"
#include "sys/file.h"

/* Bounds the memory for one agent's chunks. An agent that asks for more at once is disconnected. */
#define READS_MAX 4

struct fix_requests {
    const struct fix_sources *sources;
    struct connection *connection;
    struct list reads;
    size_t read_count;
    struct digest signed_fix; /* Of the id of the last fix that was given a certificate. */
};

/* One chunk, on its way from the disk. Other late answers keep their connection's id, but a read
 * must come back to `requests` to be counted off, and an id leads there only through the agent's
 * session, which is built on this file. So `requests` lists its reads, and clears their pointers
 * when it is freed. */
struct chunk_read {
    struct job job;
    struct fix_requests *requests; /* NULL once the connection is gone. */
    struct list link;

    /* The reading thread's. */
    struct file_store *files;
    struct chunk chunk;
    char *bytes;
    bool failed;
    struct error err;
};

static void refuse_fetch(struct fix_requests *requests, const char *sha256, const char *why,
                         bool again)
{
    json_t *refusal = message_new("fetch_refused");
    json_put_text(refusal, "sha256", sha256);
    json_put_text(refusal, "error", why);
    json_put_flag(refusal, "again", again);
    connection_send(requests->connection, refusal);
}

static int read_from(int fd, struct chunk_read *read)
{
    struct chunk *chunk = &read->chunk;
    struct stat status;
    chunk->data = read->bytes = xmalloc(chunk->length);
    ssize_t got = pread(fd, read->bytes, chunk->length, (off_t)chunk->offset);
    if (got < 0 || fstat(fd, &status) < 0)
        return error_from_errno(&read->err, errno, "the controller cannot read it");
    chunk->length = (size_t)got;
    chunk->file_size = (uint64_t)status.st_size;
    return 0;
}

static void read_chunk(struct job *job)
{
    struct chunk_read *read = CONTAINER_OF(job, struct chunk_read, job);
    int fd = file_store_read(read->files, read->chunk.name.hex, &read->err);
    read->failed = fd < 0 || fd_close_after(fd, read_from(fd, read)) < 0;
}

static void answer_fetch(struct fix_requests *requests, const struct chunk_read *read)
{
    if (read->failed)
        refuse_fetch(requests, read->chunk.name.hex, read->err.text,
                     error_is_shortage(&read->err) || read->err.kind == ERROR_UNAVAILABLE);
    else
        connection_send_chunk(requests->connection, &read->chunk);
}

static void finish_read(struct job *job)
{
    struct chunk_read *read = CONTAINER_OF(job, struct chunk_read, job);
    struct fix_requests *requests = read->requests;
    if (requests) {
        list_remove(&read->link);
        requests->read_count--;
        if (connection_is_admitted(requests->connection))
            answer_fetch(requests, read);
    }
    free(read->bytes);
    free(read);
}

/* Files may contain secrets, and one host's are not for another. */
static bool may_fetch(const struct fix_requests *requests, const char *fix_id, const char *sha256)
{
    const struct audit *subject =
        link_fix_audit(requests->sources->core, connection_id(requests->connection), fix_id);
    if (!subject)
        return false;
    json_t *named = json_object();
    file_references_add(named, binding_spec(subject->binding));
    bool allowed = json_object_get(named, sha256) != NULL;
    json_decref(named);
    return allowed;
}

int fix_requests_fetch(struct fix_requests *requests, const json_t *message, struct error *err)
{
    const char *sha256 = json_get_text_or(message, "sha256", "");
    int64_t offset = json_get_int(message, "offset", -1);
    int64_t length = json_get_int(message, "length", 0);
    if (!digest_is_valid(sha256) || offset < 0 || length <= 0)
        return error_invalid(err, "bad frame: a fetch needs a sha256, an offset and a length");
    if (requests->read_count == READS_MAX)
        return error_invalid(err, "more than %d fetches at once", READS_MAX);
    if (!may_fetch(requests, json_get_text_or(message, "fix", ""), sha256)) {
        refuse_fetch(requests, sha256, "no fix that this host is running needs it", false);
        return 0;
    }
    struct chunk_read *read = NEW(struct chunk_read);
    *read = (struct chunk_read){
        .job = {.work = read_chunk, .done = finish_read},
        .requests = requests,
        .files = requests->sources->files,
        .chunk.offset = (uint64_t)offset,
        .chunk.length = length < CHUNK_BYTES_MAX ? (size_t)length : CHUNK_BYTES_MAX,
    };
    snprintf(read->chunk.name.hex, sizeof(read->chunk.name.hex), "%s", sha256);
    list_append(&requests->reads, &read->link);
    requests->read_count++;
    pool_submit(requests->sources->file_readers, &read->job);
    return 0;
}

/* A new connection may ask again, since the answer can have been lost with the old one. */
static char *sign(struct fix_requests *requests, const char *fix_id, const char *csr,
                  struct error *err)
{
    const struct audit *subject =
        link_fix_audit(requests->sources->core, connection_id(requests->connection), fix_id);
    struct digest fix = digest_of(fix_id, strlen(fix_id));
    if (!subject || binding_kind(subject->binding) != &certificate_kind ||
        !binding_spec(subject->binding)) {
        error_set(err, "no fix that this host is running needs a certificate");
        return NULL;
    }
    if (text_equal(fix.hex, requests->signed_fix.hex)) {
        error_set(err, "this fix has had its certificate");
        return NULL;
    }
    if (!core_trusts_clock(requests->sources->core, clock_now())) {
        error_set(err, "the controller signs nothing while it is not sure of its own clock");
        return NULL;
    }
    requests->signed_fix = fix;
    return service_ca_issue(requests->sources->service_ca, csr, binding_spec(subject->binding),
                            err);
}

int fix_requests_sign(struct fix_requests *requests, const json_t *message, struct error *err)
{
    const char *fix_id = json_get_text(message, "fix"), *csr = json_get_text(message, "csr");
    if (!fix_id || strlen(fix_id) > FIX_ID_LENGTH_MAX || !csr)
        return error_invalid(err, "bad frame: a sign needs a fix and a csr");
    struct error why;
    char *certificate = sign(requests, fix_id, csr, &why);
    json_t *answer = message_new("signed");
    json_put_text(answer, "fix", fix_id);
    json_put_text(answer, certificate ? "certificate" : "error",
                  certificate ? certificate : why.text);
    connection_send(requests->connection, answer);
    free(certificate);
    return 0;
}

struct fix_requests *fix_requests_new(const struct fix_sources *sources,
                                      struct connection *connection)
{
    struct fix_requests *requests = NEW(struct fix_requests);
    *requests = (struct fix_requests){.sources = sources, .connection = connection};
    list_init(&requests->reads);
    return requests;
}

void fix_requests_free(struct fix_requests *requests)
{
    for (struct list *link; (link = list_pop(&requests->reads));)
        CONTAINER_OF(link, struct chunk_read, link)->requests = NULL;
    free(requests);
}
