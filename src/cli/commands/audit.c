#include "cli/commands/audit.h"

#include "cli/frame/waiting.h"
#include "cli/output/terminal.h"
#include "sys/clock.h"

/* How long --wait allows agents to return after the controller restarts, which covers several of
 * their tries. Those still away are left out, and counted. */
#define RECONNECT_GRACE_MS MINUTE_MS

struct audit_wait {
    json_t *ticket;       /* NULL until the running controller has accepted the request. */
    json_t *progress;     /* The latest. */
    int64_t unreachable;  /* At the first request. */
    int64_t restarted_ms; /* When a restart of the controller was noticed, or 0. */
};

static struct phrase number(const json_t *object, const char *key)
{
    return count_text((uint64_t)json_get_int(object, key, 0));
}

static struct phrase audits(const json_t *object, const char *key)
{
    return count_of((uint64_t)json_get_int(object, key, 0), "audit");
}

static int request(struct call *call, struct audit_wait *audit)
{
    json_t *body = json_pack("{ss*}", "select", json_get_text(call->flags, "select"));
    if (json_array_size(call->arguments) > 0)
        json_object_set(body, "checks", call->arguments);
    audit->ticket = client_request(call->client, "POST", "/audits", body, call->err);
    json_decref(body);
    return audit->ticket ? 0 : -1;
}

static int refuse_if_empty(struct call *call, const json_t *ticket)
{
    if (json_get_int(ticket, "requested", 0) > 0)
        return 0;
    if (json_get_int(ticket, "unreachable", 0) > 0)
        return error_set(call->err,
                         "nothing can be audited: all that matches is offline, "
                         "unmanaged, not joined or not applicable; see `muster why NAME`");
    return error_set(call->err, "nothing matches: no such check applies to a selected subcloud; "
                                "see `muster status`");
}

static json_t *read_progress(struct call *call, const json_t *ticket)
{
    struct buf route = {0}, checks = {0};
    for (size_t i = 0; call_argument(call, i); i++)
        buf_printf(&checks, "%s%s", i ? "," : "", call_argument(call, i));
    buf_printf(&route, "/audits/%s", json_get_text_or(ticket, "ticket", ""));
    route_add_query(&route, "select", json_get_text(call->flags, "select"));
    route_add_query(&route, "check", checks.data);
    json_t *progress = client_request(call->client, "GET", buf_text(&route), NULL, call->err);
    buf_fini(&checks);
    buf_fini(&route);
    return progress;
}

static int request_first(struct call *call, struct audit_wait *audit)
{
    if (request(call, audit) < 0)
        return -1;
    audit->unreachable = json_get_int(audit->ticket, "unreachable", 0);
    return refuse_if_empty(call, audit->ticket);
}

/* Just after a restart no agent is connected, which must not pass for having nothing to wait for.
 */
static bool agents_may_return(const struct audit_wait *audit)
{
    return audit->restarted_ms && clock_mono_ms() < audit->restarted_ms + RECONNECT_GRACE_MS &&
           json_get_int(audit->progress, "unreachable", 0) > audit->unreachable;
}

static enum waiting_result look(struct call *call, void *context)
{
    struct audit_wait *audit = context;
    if (!audit->ticket && (audit->restarted_ms ? request : request_first)(call, audit) < 0) {
        if (call->err->kind == ERROR_UNAVAILABLE)
            audit->restarted_ms = clock_mono_ms();
        return WAITING_FAILED;
    }

    json_t *progress = read_progress(call, audit->ticket);
    if (!progress && call->err->kind == ERROR_CONFLICT) {
        json_set_ref(&audit->ticket, NULL);
        audit->restarted_ms = clock_mono_ms();
        return WAITING_NOT_YET;
    }
    if (!progress)
        return WAITING_FAILED;
    json_decref(audit->progress);
    audit->progress = progress;
    if (json_get_int(progress, "waiting", 0) == 0 && !agents_may_return(audit))
        return WAITING_DONE;
    progress_show("Auditing: %s answered, %s to go", number(progress, "answered").text,
                  number(progress, "waiting").text);
    return WAITING_NOT_YET;
}

static int give_up(struct call *call, const struct audit_wait *audit)
{
    size_t i;
    const json_t *late;
    json_array_foreach(json_object_get(audit->progress, "waiting_for"), i, late) {
        const char *host = json_get_text(late, "host");
        print_note("%s%s%s has not answered for %s", json_get_text_or(late, "subcloud", ""),
                   host ? "/" : "", host ? host : "", json_get_text_or(late, "check", ""));
    }
    if (agents_may_return(audit))
        waiting_name_holdouts(call, "availability", "offline");
    return error_set(call->err, "timed out after %s with %s answered and %s to go; they go on",
                     duration_text(waiting_timeout_ms(call)).text,
                     audits(audit->progress, "answered").text,
                     number(audit->progress, "waiting").text);
}

static void print_unreachable(const json_t *counts)
{
    if (json_get_int(counts, "unreachable", 0) > 0)
        print_line("Left out as offline, unmanaged, not joined or not applicable: %s.",
                   audits(counts, "unreachable").text);
}

static int audit_and_wait(struct call *call, struct audit_wait *audit)
{
    enum waiting_result result = waiting_run(call, look, audit);
    if (result != WAITING_DONE)
        return result == WAITING_NOT_YET ? give_up(call, audit) : -1;
    if (json_get_int(audit->progress, "answered", 0) == 0)
        return error_set(call->err, "no audit was answered: all that matches has gone offline; "
                                    "see `muster subcloud list`");
    if (call->json) {
        print_json(audit->progress);
        return 0;
    }
    const json_t *sync = json_object_get(audit->progress, "sync");
    print_line("%s answered. Now %s in-sync, %s out-of-sync, %s unknown.",
               audits(audit->progress, "answered").text, number(sync, "in-sync").text,
               number(sync, "out-of-sync").text, number(sync, "unknown").text);
    print_unreachable(audit->progress);
    return 0;
}

static int audit_only(struct call *call, struct audit_wait *audit)
{
    if (request_first(call, audit) < 0)
        return -1;
    if (call->json) {
        print_json(audit->ticket);
        return 0;
    }
    print_line("Requested %s.", audits(audit->ticket, "requested").text);
    print_unreachable(audit->ticket);
    return 0;
}

static int run_audit(struct call *call)
{
    if (waiting_check_flags(call) != 0)
        return EXIT_USAGE;
    bool waits = json_get_flag(call->flags, "wait");
    struct audit_wait audit = {0};
    int rc = waits ? audit_and_wait(call, &audit) : audit_only(call, &audit);
    json_decref(audit.ticket);
    json_decref(audit.progress);
    return rc;
}

static const struct flag audit_flags[] = {
    {"select", "SELECTOR", .help = "only the hosts and subclouds that match"},
    {"wait", .help = "wait for the answers", .type = FLAG_SWITCH},
    WAITING_TIMEOUT_FLAG,
    {0},
};

const struct command audit_commands[] = {
    {"audit", "[CHECK...]", "Audit now, instead of at the next interval",
     "muster audit motd --select region=eu --wait", audit_flags, run_audit},
    {0},
};
