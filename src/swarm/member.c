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

#define HOST_NAME "host-1"

struct member {
    struct hive *hive;
    char *subcloud;
    struct credentials *credentials;
    struct session *session;
    struct index inquiries;
    struct fixes fixes;
};

/* The latest probe for one check. Its facts are those of the moment that it was asked. */
struct inquiry {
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

static void inquiry_free(struct inquiry *inquiry)
{
    index_remove(&inquiry->member->inquiries, inquiry);
    event_free(inquiry->delay);
    json_decref(inquiry->facts);
    json_decref(inquiry->input);
    free(inquiry->error);
    free(inquiry->kind);
    free(inquiry->check);
    free(inquiry);
}

static void forget_all(struct member *member)
{
    for (struct inquiry *last; (last = index_last(&member->inquiries));)
        inquiry_free(last);
}

static void on_forget(void *context, const char *check)
{
    struct member *member = context;
    struct inquiry *inquiry = index_find(&member->inquiries, check);
    if (inquiry)
        inquiry_free(inquiry);
}

static void answer(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct inquiry *inquiry = argument;
    struct session *session = inquiry->member->session;
    if (inquiry->facts)
        session_answer(session, inquiry->check, inquiry->request, inquiry->facts);
    else
        session_answer_error(session, inquiry->check, inquiry->request, inquiry->error_class,
                             inquiry->error);
    if (!inquiry->kind)
        inquiry_free(inquiry);
}

/* What a fix has made of a host goes before what all hosts share. */
static void find(const struct member *member, const char *kind, const json_t *input,
                 int64_t timeout_ms, struct finding *finding)
{
    hosts_probe(member->hive->hosts, kind, input, timeout_ms, finding);
    json_t *fixed = json_object_get(member->fixes.files, json_get_text_or(input, "path", ""));
    if (fixed && finding->facts && text_equal(kind, "file"))
        json_hold(&finding->facts, fixed);
    if (member->fixes.patches && finding->facts && text_equal(kind, "patch"))
        json_object_set(finding->facts, "patches", member->fixes.patches);
}

static void on_fix(void *context, const struct fix_request *request)
{
    struct member *member = context;
    if (fixes_run(&member->fixes, member->hive->hosts, request) && member->hive->log_fixes) {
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

static void on_probe(void *context, const struct session_probe *probe)
{
    struct member *member = context;
    struct finding finding;
    on_forget(member, probe->check);
    find(member, probe->kind, probe->input, probe->timeout_ms, &finding);

    struct inquiry *inquiry = NEW(struct inquiry);
    *inquiry = (struct inquiry){
        .check = xstrdup(probe->check),
        .member = member,
        .request = probe->request,
        .delay = evtimer_new(member->hive->runner.loop, answer, inquiry),
        .facts = finding.facts,
        .error_class = finding.error_class,
        .error = finding.facts ? NULL : xstrdup(finding.error.text),
        .kind = finding.watched ? xstrdup(probe->kind) : NULL,
        .input = finding.watched ? json_incref(probe->input) : NULL,
    };
    index_add(&member->inquiries, inquiry);
    struct timeval delay = clock_timeval(finding.delay_ms);
    evtimer_add(inquiry->delay, &delay);
}

void member_review(struct member *member)
{
    INDEX_FOREACH(struct inquiry, inquiry, &member->inquiries) {
        if (!inquiry->kind)
            continue;
        struct finding finding;
        find(member, inquiry->kind, inquiry->input, NEVER, &finding);
        if (!json_equal(finding.facts, inquiry->facts))
            session_notice_change(member->session, inquiry->check);
        json_decref(finding.facts);
    }
}

static void on_online(void *context)
{
    struct member *member = context;
    member->hive->online++;
}

static void on_offline(void *context)
{
    struct member *member = context;
    member->hive->online--;
    forget_all(member);
}

static void on_refused(void *context, const struct error *why)
{
    struct member *member = context;
    struct error err = *why;
    error_prefix(&err, "%s cannot join", member->subcloud);
    runner_fail(&member->hive->runner, &err);
}

static void on_report(void *context, bool warning, const char *text)
{
    struct member *member = context;
    if (warning)
        log_limited(&member->hive->warnings, clock_mono_ms(), "%s: %s", member->subcloud, text);
}

static const struct session_handlers handlers = {
    .online = on_online,
    .offline = on_offline,
    .probe = on_probe,
    .forget = on_forget,
    .fix = on_fix,
    .ask_fix = on_ask_fix,
    .refused = on_refused,
    .report = on_report,
};

/* When a rename replaces a file, ext4 writes the new one out at once. An exchange spares us that.
 */
static int replace_lazily(const char *draft, const char *path)
{
    if (renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_EXCHANGE) == 0)
        return unlink(draft);
    return rename(draft, path);
}

/* Survives a kill but not a power cut. With one thread for thousands of agents, waiting for the
 * disk would stop every pulse, and the swarm would measure itself instead of the controller. */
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

static struct credentials *open_credentials(const struct hive *hive, const char *subcloud,
                                            struct error *err)
{
    struct credentials *credentials = NULL;
    char *folder = xasprintf("%s/%s", hive->state, subcloud);
    if (mkdir(folder, 0700) < 0 && errno != EEXIST)
        error_from_errno(err, errno, "cannot make the folder %s", folder);
    else
        credentials = credentials_open(folder, hive->token != NULL, save_unsynced, err);
    free(folder);
    return credentials;
}

struct member *member_new(struct hive *hive, const char *subcloud, struct error *err)
{
    struct credentials *credentials = open_credentials(hive, subcloud, err);
    if (!credentials)
        return NULL;
    struct member *member = NEW(struct member);
    member->hive = hive;
    member->subcloud = xstrdup(subcloud);
    member->credentials = credentials;
    member->session = session_new(&(struct session_config){
        .dialer = hive->dialer,
        .credentials = credentials,
        .token = hive->token,
        .subcloud = member->subcloud,
        .host = HOST_NAME,
        .boot_id = member->subcloud, /* Its host never reboots. */
        .handlers = &handlers,
        .context = member,
    });
    member->fixes = (struct fixes){.loop = hive->runner.loop, .session = member->session};
    return member;
}

void member_free(struct member *member)
{
    forget_all(member);
    index_fini(&member->inquiries);
    fixes_fini(&member->fixes);
    session_free(member->session);
    credentials_free(member->credentials);
    free(member->subcloud);
    free(member);
}
