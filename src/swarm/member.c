#include "swarm/member.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/index.h"
#include "swarm/fixes.h"
#include "swarm/hosts.h"
#include "sys/clock.h"
#include "sys/file.h"

struct member {
    struct swarm_shared *shared;
    struct swarm_host host;
    struct credentials *credentials;
    struct session *session;
    struct index watches, late_answers; /* By check. */
    struct host_fixes fixes;
};

/* What a check looks at. A swarm has millions of these, so each is one small allocation. */
struct watch {
    const char *check; /* It follows the subject. */
    hosts_look_fn *look;
    char subject[];
};

/* The answer to a probe that takes time. Its facts are those of the moment that it was asked. */
struct late_answer {
    char *check;
    struct member *member;
    uint64_t request;
    struct event *delay;
    struct probe_finding finding; /* Its subject is no longer valid. */
};

static void watch_free(struct member *member, struct watch *watch)
{
    if (watch)
        index_remove(&member->watches, watch);
    free(watch);
}

static void watch_update(struct member *member, const char *check,
                         const struct probe_finding *finding)
{
    struct watch *watch = index_find(&member->watches, check);
    if (watch && watch->look == finding->look && text_equal(watch->subject, finding->subject))
        return;
    watch_free(member, watch);
    if (!finding->look)
        return;
    size_t subject_size = strlen(finding->subject) + 1, check_size = strlen(check) + 1;
    watch = xmalloc(sizeof(*watch) + subject_size + check_size);
    watch->look = finding->look;
    memcpy(watch->subject, finding->subject, subject_size);
    watch->check = memcpy(watch->subject + subject_size, check, check_size);
    index_add(&member->watches, watch);
}

static void late_answer_free(struct late_answer *late)
{
    if (!late)
        return;
    index_remove(&late->member->late_answers, late);
    event_free(late->delay);
    json_decref(late->finding.facts);
    free(late->check);
    free(late);
}

static void forget_all(struct member *member)
{
    for (struct watch *last; (last = index_last(&member->watches));)
        watch_free(member, last);
    for (struct late_answer *last; (last = index_last(&member->late_answers));)
        late_answer_free(last);
}

static void on_forget(void *context, const char *check)
{
    struct member *member = context;
    watch_free(member, index_find(&member->watches, check));
    late_answer_free(index_find(&member->late_answers, check));
}

static void answer(struct member *member, const char *check, uint64_t request,
                   const struct probe_finding *finding)
{
    session_set_watched(member->session, check, finding->look != NULL);
    if (finding->facts)
        session_answer(member->session, check, request, finding->facts);
    else
        session_answer_error(member->session, check, request, finding->error_class,
                             finding->error.text);
}

static void on_delay_over(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct late_answer *late = argument;
    answer(late->member, late->check, late->request, &late->finding);
    late_answer_free(late);
}

static void answer_late(struct member *member, const struct session_probe *probe,
                        const struct probe_finding *finding)
{
    struct late_answer *late = NEW(struct late_answer);
    *late = (struct late_answer){
        .check = xstrdup(probe->check),
        .member = member,
        .request = probe->request,
        .delay = evtimer_new(member->shared->runner.loop, on_delay_over, late),
        .finding = *finding,
    };
    json_incref(late->finding.facts);
    index_add(&member->late_answers, late);
    struct timeval delay = clock_timeval(finding->delay_ms);
    evtimer_add(late->delay, &delay);
}

static void on_probe(void *context, const struct session_probe *probe)
{
    struct member *member = context;
    struct probe_finding finding;
    hosts_probe(member->shared->hosts, &member->host, probe->kind, probe->input, probe->timeout_ms,
                &finding);
    watch_update(member, probe->check, &finding);
    late_answer_free(index_find(&member->late_answers, probe->check));
    if (finding.delay_ms > 0)
        answer_late(member, probe, &finding);
    else
        answer(member, probe->check, probe->request, &finding);
    json_decref(finding.facts);
}

/* The session may probe at once on a notice. That leaves the watches as they are, since the probe
 * is the one that made the watch. */
void member_review(struct member *member, const struct hosts *before)
{
    INDEX_FOREACH(struct watch, watch, &member->watches) {
        json_t *old = watch->look(before, &member->host, watch->subject);
        json_t *new = watch->look(member->shared->hosts, &member->host, watch->subject);
        if (!json_equal(old, new))
            session_notice_change(member->session, watch->check);
        json_decref(old);
        json_decref(new);
    }
}

static void on_fix(void *context, const struct fix_request *request)
{
    struct member *member = context;
    if (fixes_run(&member->fixes, member->shared->hosts, request) && member->shared->log_fixes) {
        char *input = json_dumps(request->input, JSON_COMPACT | JSON_ENCODE_ANY);
        log_info("%s runs a fix: %s", member->host.subcloud, input);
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
    error_prefix(&err, "%s cannot join", member->host.subcloud);
    runner_fail(&member->shared->runner, &err);
}

static void on_report(void *context, bool warning, const char *text)
{
    struct member *member = context;
    if (warning)
        log_limited(&member->shared->warnings, clock_mono_ms(), "%s: %s", member->host.subcloud,
                    text);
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
    member->host.subcloud = xstrdup(subcloud);
    member->host.name = xasprintf("host-%zu", number);
    member->credentials = credentials;
    member->session = session_new(&(struct session_config){
        .dialer = shared->dialer,
        .credentials = credentials,
        .token = shared->token,
        .subcloud = member->host.subcloud,
        .host = member->host.name,
        .boot_id = member->fixes.boot_id.text,
        .handlers = &handlers,
        .context = member,
    });
    fixes_init(&member->fixes, shared->runner.loop, member->session, &member->host);
    return member;
}

void member_free(struct member *member)
{
    forget_all(member);
    index_fini(&member->watches);
    index_fini(&member->late_answers);
    fixes_fini(&member->fixes);
    session_free(member->session);
    credentials_free(member->credentials);
    free(member->host.subcloud);
    free(member->host.name);
    free(member);
}
