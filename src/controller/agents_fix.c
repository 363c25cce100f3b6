/* Sends fixes to an agent, takes their results, and serves the files and certificates that they
 * need. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "checks/kinds.h"
#include "controller/agents_state.h"
#include "core/rollout.h"
#include "link/wire/fix.h"
#include "sys/clock.h"
#include "sys/file.h"

#define READS_PER_PEER_MAX 4

/* No check can have these names. An agent runs one fix at a time, so a new one ends the last. */
#define FIX_SUBJECT "the fix"
#define DELAY_SUBJECT "the fix's delay"
#define DELAY_STEP_MS SECOND_MS

#define LATE_FIXES_MAX 2 /* One may have met a passing outage. */

#define DRIFT_ONE_IN 1000 /* Twice what NTP corrects. */

/* The least that the agent's monotonic clock can read. */
static int64_t their_mono_ms(const struct peer *peer, int64_t now_ms)
{
    int64_t since_ms = now_ms - peer->result_mono_ms;
    return peer->their_mono_ms + since_ms - since_ms / DRIFT_ONE_IN;
}

/* A result that was long on its way shows an old time, which would make the next fix look late. */
void fix_note_clock(struct peer *peer, const json_t *result, int64_t now_ms)
{
    int64_t mono_ms = json_get_int(result, "mono_ms", 0);
    if (mono_ms <= 0 || mono_ms > DURATION_MAX_MS ||
        (peer->their_mono_ms > 0 && mono_ms < their_mono_ms(peer, now_ms)))
        return;
    peer->their_mono_ms = mono_ms;
    peer->result_mono_ms = now_ms;
}

/* The agent is told only of a delay that the core has granted, so that its deadline stays first. */
void fix_excuse_transit(struct peer *peer, struct instant now)
{
    struct sent_fix *fix = &peer->fix;
    int64_t more_ms = now.mono_ms - fix->queued_ms - fix->delay_ms;
    if (!fix->may_delay || more_ms < DELAY_STEP_MS)
        return;
    if (!channel_is_sending(peer->channel, FIX_SUBJECT) ||
        !link_delay_fix(peer->agents->config.core, peer->id, fix->id, more_ms, now)) {
        fix->may_delay = false;
        return;
    }
    fix->delay_ms += more_ms;
    json_t *delayed = message_new("fix_delayed");
    json_put_text(delayed, "id", fix->id);
    json_put_int(delayed, "delay_ms", fix->delay_ms);
    channel_send_latest(peer->channel, DELAY_SUBJECT, delayed);
}

void fix_send(struct peer *peer, const struct action *action)
{
    int64_t now_ms = clock_mono_ms();
    json_t *fix = message_new("fix");
    json_put_text(fix, "check", action->name);
    json_object_update_missing(fix, action->body);
    if (peer->their_mono_ms > 0)
        json_put_int(fix, "sent_ms", their_mono_ms(peer, now_ms));
    free(peer->fix.id);
    peer->fix = (struct sent_fix){.id = xstrdup(json_get_text(fix, "id")),
                                  .queued_ms = now_ms,
                                  .timeout_ms = json_get_int(fix, "timeout_ms", 0),
                                  .may_delay = channel_is_paced(peer->channel)};
    if (channel_send_latest(peer->channel, FIX_SUBJECT, fix))
        return;

    const struct fix_result result = {
        .id = json_get_text(action->body, "id"),
        .outcome = FIX_FAILED,
        .error = "the fix is larger than the link's limit for a frame",
    };
    link_fix_result(peer->agents->config.core, peer->id, &result, clock_now());
}

/* An agent does not start a fix that has lost half its time on the way, and the core then sends
 * another. Fails if that keeps happening: on a line too thin for the fix, it would never end. */
static int check_transit(struct peer *peer, const struct fix_result *result, struct error *err)
{
    const struct sent_fix fix = peer->fix;
    if (!text_equal(result->id, fix.id))
        return 0;
    free(fix.id);
    peer->fix = (struct sent_fix){0};

    int64_t transit_ms = clock_mono_ms() - fix.queued_ms;
    bool was_late = result->outcome == FIX_NOT_STARTED &&
                    transit_ms - fix.delay_ms - FIX_TRANSIT_FREE_MS > fix.timeout_ms / 2;
    peer->late_fixes = was_late ? peer->late_fixes + 1 : 0;
    if (peer->late_fixes < LATE_FIXES_MAX)
        return 0;
    peer->late_fixes = 0;
    return error_set(err,
                     "it was not started, as it keeps losing over half of its fix_timeout on the "
                     "way to the agent (the last try took %s); raise fix_timeout%s",
                     duration_rough(transit_ms).text,
                     channel_is_paced(peer->channel) ? "" : ", or upgrade the agent");
}

int fix_take_result(void *context, json_t *message, struct error *err)
{
    static const char *const outcomes[] = {
        [FIX_DONE] = FIX_WORD_DONE,
        [FIX_FAILED] = FIX_WORD_FAILED,
        [FIX_INTERRUPTED] = FIX_WORD_INTERRUPTED,
        [FIX_NOT_STARTED] = FIX_WORD_NOT_STARTED,
        NULL,
    };
    struct peer *peer = context;
    int outcome = text_find(outcomes, json_get_text_or(message, "outcome", ""));
    struct fix_result result = {
        .id = json_get_text(message, "id"),
        .outcome = outcome < 0 ? FIX_FAILED : (enum fix_outcome)outcome,
        .error = json_get_text_or(message, "error", "the agent gave no reason"),
        .output = json_get_text(message, "output"),
    };
    if (!result.id)
        return error_invalid(err, "bad frame: a fix's result needs an id");
    struct error late;
    if (check_transit(peer, &result, &late) < 0) {
        result.outcome = FIX_FAILED;
        result.error = late.text;
    }
    link_fix_result(peer->agents->config.core, peer->id, &result, clock_now());
    return 0;
}

/* One chunk, on its way from the disk. The peer may be gone by then. */
struct chunk_read {
    struct job job;
    struct agents *agents;
    uint64_t peer_id;
    struct chunk chunk;
    char *bytes;
    bool failed;
    struct error err;
};

static void refuse_fetch(struct peer *peer, const char *sha256, const char *why, bool again)
{
    json_t *refusal = message_new("fetch_refused");
    json_put_text(refusal, "sha256", sha256);
    json_put_text(refusal, "error", why);
    json_put_flag(refusal, "again", again);
    channel_send(peer->channel, refusal);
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
    int fd = file_store_read(read->agents->config.files->store, read->chunk.name.hex, &read->err);
    read->failed = fd < 0 || fd_close_after(fd, read_from(fd, read)) < 0;
}

static void send_chunk(struct job *job)
{
    struct chunk_read *read = CONTAINER_OF(job, struct chunk_read, job);
    struct peer *peer = peer_find(read->agents, read->peer_id);
    if (peer && peer->state == PEER_ADMITTED) {
        peer->reads--;
        if (read->failed)
            refuse_fetch(peer, read->chunk.name.hex, read->err.text,
                         error_is_shortage(&read->err) || read->err.kind == ERROR_UNAVAILABLE);
        else
            channel_send_chunk(peer->channel, &read->chunk);
    }
    free(read->bytes);
    free(read);
}

/* The audit that this fix is for, if the peer's own host is running it; else NULL. */
static const struct audit *subject_of(const struct peer *peer, const char *fix_id)
{
    const struct core *core = peer->agents->config.core;
    const struct link *link;
    HASH_FIND(hh, core->links, &peer->id, sizeof(peer->id), link);
    return link ? rollouts_fix_subject(core, link->host, fix_id) : NULL;
}

/* Files hold secrets, and one host's are not for another. */
static bool may_fetch(const struct peer *peer, const char *fix_id, const char *sha256)
{
    const struct audit *subject = subject_of(peer, fix_id);
    if (!subject)
        return false;
    json_t *named = json_object();
    file_pins_add(named, subject->binding->spec);
    bool allowed = json_object_get(named, sha256) != NULL;
    json_decref(named);
    return allowed;
}

int fix_serve_fetch(void *context, json_t *message, struct error *err)
{
    struct peer *peer = context;
    const char *sha256 = json_get_text_or(message, "sha256", "");
    int64_t offset = json_get_int(message, "offset", -1);
    int64_t length = json_get_int(message, "length", 0);
    if (!digest_is_valid(sha256) || offset < 0 || length <= 0)
        return error_invalid(err, "bad frame: a fetch needs a sha256, an offset and a length");
    if (peer->reads == READS_PER_PEER_MAX)
        return error_invalid(err, "more than %d fetches at once", READS_PER_PEER_MAX);
    if (!may_fetch(peer, json_get_text_or(message, "fix", ""), sha256)) {
        refuse_fetch(peer, sha256, "no fix that this host is running needs it", false);
        return 0;
    }
    struct chunk_read *read = NEW(struct chunk_read);
    *read = (struct chunk_read){
        .job = {.work = read_chunk, .done = send_chunk},
        .agents = peer->agents,
        .peer_id = peer->id,
        .chunk.offset = (uint64_t)offset,
        .chunk.length = length < CHUNK_BYTES_MAX ? (size_t)length : CHUNK_BYTES_MAX,
    };
    snprintf(read->chunk.name.hex, sizeof(read->chunk.name.hex), "%s", sha256);
    peer->reads++;
    pool_submit(peer->agents->config.files->readers, &read->job);
    return 0;
}

/* A new connection may ask again, since the answer can have been lost with the old one. */
static char *sign(struct peer *peer, const char *fix_id, const char *csr, struct error *err)
{
    const struct audit *subject = subject_of(peer, fix_id);
    struct digest fix = digest_of(fix_id, strlen(fix_id));
    if (!subject || subject->binding->kind != &certificate_kind || !subject->binding->spec) {
        error_set(err, "no fix that this host is running needs a certificate");
        return NULL;
    }
    if (text_equal(fix.hex, peer->signed_fix.hex)) {
        error_set(err, "this fix has had its certificate");
        return NULL;
    }
    if (!core_trusts_clock(peer->agents->config.core, clock_now())) {
        error_set(err, "the controller signs nothing while it is not sure of its own clock");
        return NULL;
    }
    peer->signed_fix = fix;
    return service_ca_issue(peer->agents->config.service_ca, csr, subject->binding->spec, err);
}

int fix_serve_sign(void *context, json_t *message, struct error *err)
{
    struct peer *peer = context;
    const char *fix_id = json_get_text(message, "fix"), *csr = json_get_text(message, "csr");
    if (!fix_id || strlen(fix_id) > FIX_ID_LENGTH_MAX || !csr)
        return error_invalid(err, "bad frame: a sign needs a fix and a csr");
    struct error why;
    char *certificate = sign(peer, fix_id, csr, &why);
    json_t *answer = message_new("signed");
    json_put_text(answer, "fix", fix_id);
    json_put_text(answer, certificate ? "certificate" : "error",
                  certificate ? certificate : why.text);
    channel_send(peer->channel, answer);
    free(certificate);
    return 0;
}
