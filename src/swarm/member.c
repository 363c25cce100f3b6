#include "swarm/member.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/index.h"
#include "swarm/fixes.h"
#include "swarm/hosts.h"
#include "sys/clock.h"
#include "sys/file.h"

struct member {
    struct swarm_shared *shared;
    char *subcloud, *host;
    struct credentials *credentials;
    struct session *session;
    struct index probes;
    struct host_fixes fixes;
};

/* The latest probe for one check. Its facts are those of the moment that it was asked. */
struct pending_probe {
    char *check;
    struct member *member;
    uint64_t request;
    struct event *delay;
    json_t *facts;
    const char *error_class;
    char *error;

    /* Kept only if the check is watched. */
    char *kind;
    json_t *input;
};

static void pending_free(struct pending_probe *pending)
{
    index_remove(&pending->member->probes, pending);
    event_free(pending->delay);
    json_decref(pending->facts);
    json_decref(pending->input);
    free(pending->error);
    free(pending->kind);
    free(pending->check);
    free(pending);
}

static void forget_all(struct member *member)
{
    for (struct pending_probe *last; (last = index_last(&member->probes));)
        pending_free(last);
}

static void on_forget(void *context, const char *check)
{
    struct member *member = context;
    struct pending_probe *pending = index_find(&member->probes, check);
    if (pending)
        pending_free(pending);
}

static void answer(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct pending_probe *pending = argument;
    struct session *session = pending->member->session;
    session_set_watched(session, pending->check, pending->kind != NULL);
    if (pending->facts)
        session_answer(session, pending->check, pending->request, pending->facts);
    else
        session_answer_error(session, pending->check, pending->request, pending->error_class,
                             pending->error);
    if (!pending->kind)
        pending_free(pending);
}

/* What a fix has changed on this host takes precedence over the document that all hosts share. */
static void find(const struct member *member, const char *kind, const json_t *input,
                 int64_t timeout_ms, struct probe_finding *finding)
{
    hosts_probe(member->shared->hosts, kind, input, timeout_ms, finding);
    json_t *fixed =
        json_object_get(member->fixes.changes.files, json_get_text_or(input, "path", ""));
    if (fixed && finding->facts && text_equal(kind, "file"))
        json_set_ref(&finding->facts, fixed);
    if (member->fixes.changes.patches && finding->facts && text_equal(kind, "patch"))
        json_object_set(finding->facts, "patches", member->fixes.changes.patches);
}

static void on_fix(void *context, const struct fix_request *request)
{
    struct member *member = context;
    if (fixes_run(&member->fixes, member->shared->hosts, request) && member->shared->log_fixes) {
        char *input = json_dumps(request->input, JSON_COMPACT | JSON_ENCODE_ANY);
        log_info("%s runs a fix: %s", member->subcloud, input);
        free(input);
    }
}

static void on_ask_fix(void *context, const char *id)
{
    struct member *member = context;
    fixes_ask(&member->fixes, id);
}

static void on_lease(void *context, const struct lease_request *request)
{
    struct member *member = context;
    trial_take(&member->fixes.trial, request);
}

static void on_reached(void *context)
{
    struct member *member = context;
    trial_reached(&member->fixes.trial);
}

static void on_probe(void *context, const struct session_probe *probe)
{
    struct member *member = context;
    struct probe_finding finding;
    on_forget(member, probe->check);
    find(member, probe->kind, probe->input, probe->timeout_ms, &finding);

    struct pending_probe *pending = NEW(struct pending_probe);
    *pending = (struct pending_probe){
        .check = xstrdup(probe->check),
        .member = member,
        .request = probe->request,
        .delay = evtimer_new(member->shared->runner.loop, answer, pending),
        .facts = finding.facts,
        .error_class = finding.error_class,
        .error = finding.facts ? NULL : xstrdup(finding.error.text),
        .kind = finding.watched ? xstrdup(probe->kind) : NULL,
        .input = finding.watched ? json_incref(probe->input) : NULL,
    };
    index_add(&member->probes, pending);
    struct timeval delay = clock_timeval(finding.delay_ms);
    evtimer_add(pending->delay, &delay);
}

void member_review(struct member *member)
{
    INDEX_FOREACH(struct pending_probe, pending, &member->probes) {
        if (!pending->kind)
            continue;
        struct probe_finding finding;
        find(member, pending->kind, pending->input, NEVER, &finding);
        if (!json_equal(finding.facts, pending->facts))
            session_notice_change(member->session, pending->check);
        json_decref(finding.facts);
    }
}

static void on_online(void *context)
{
    struct member *member = context;
    member->shared->online++;
    trial_report(&member->fixes.trial);
}

static void on_offline(void *context)
{
    struct member *member = context;
    member->shared->online--;
    forget_all(member);
}

static void on_refused(void *context, const struct error *why)
{
    struct member *member = context;
    struct error err = *why;
    error_prefix(&err, "%s cannot join", member->subcloud);
    runner_fail(&member->shared->runner, &err);
}

static void on_report(void *context, bool warning, const char *text)
{
    struct member *member = context;
    if (warning)
        log_limited(&member->shared->warnings, clock_mono_ms(), "%s: %s", member->subcloud, text);
}

static const struct session_handlers handlers = {
    .online = on_online,
    .offline = on_offline,
    .probe = on_probe,
    .forget = on_forget,
    .fix = on_fix,
    .ask_fix = on_ask_fix,
    .lease = on_lease,
    .reached = on_reached,
    .refused = on_refused,
    .report = on_report,
};

/* When a rename replaces a file, ext4 writes the new one out at once. An exchange avoids that. */
static int replace_lazily(const char *draft, const char *path)
{
    if (renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_EXCHANGE) == 0)
        return unlink(draft);
    return rename(draft, path);
}

/* A file saved this way survives a kill but not a power cut. With one thread for thousands of
 * agents, waiting for the disk would stop every pulse, and the swarm would measure itself instead
 * of the controller. */
static int save_unsynced(const char *path, const void *data, size_t length, mode_t mode,
                         struct error *err)
{
    int rc = 0;
    char *draft = xasprintf("%s.tmp", path);
    int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, mode);
    if (fd < 0 || fd_write_all(fd, data, length) < 0 || replace_lazily(draft, path) < 0)
        rc = error_from_errno(err, errno, "cannot write %s", path);
    if (fd >= 0)
        close(fd);
    free(draft);
    return rc;
}

static struct credentials *open_credentials(const struct swarm_shared *shared, const char *subcloud,
                                            size_t number, struct error *err)
{
    struct credentials *credentials = NULL;
    char *folder = number == 1 ? xasprintf("%s/%s", shared->state, subcloud)
                               : xasprintf("%s/%s@%zu", shared->state, subcloud, number);
    if (mkdir(folder, 0700) < 0 && errno != EEXIST)
        error_from_errno(err, errno, "cannot make the folder %s", folder);
    else
        credentials = credentials_open(folder, shared->token != NULL, save_unsynced, err);
    free(folder);
    return credentials;
}

struct member *member_new(struct swarm_shared *shared, const char *subcloud, size_t number,
                          struct error *err)
{
    struct credentials *credentials = open_credentials(shared, subcloud, number, err);
    if (!credentials)
        return NULL;
    struct member *member = NEW(struct member);
    member->shared = shared;
    member->subcloud = xstrdup(subcloud);
    member->host = xasprintf("host-%zu", number);
    member->credentials = credentials;
    member->session = session_new(&(struct session_config){
        .dialer = shared->dialer,
        .credentials = credentials,
        .token = shared->token,
        .subcloud = member->subcloud,
        .host = member->host,
        .boot_id = member->fixes.boot_id.text,
        .handlers = &handlers,
        .context = member,
    });
    fixes_init(&member->fixes, shared->runner.loop, member->session);
    return member;
}

void member_free(struct member *member)
{
    forget_all(member);
    index_fini(&member->probes);
    fixes_fini(&member->fixes);
    session_free(member->session);
    credentials_free(member->credentials);
    free(member->subcloud);
    free(member->host);
    free(member);
}
