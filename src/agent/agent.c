#include "agent/agent.h"

#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/fixer.h"
#include "agent/prober.h"
#include "agent/state_folder.h"
#include "base/host_name.h"
#include "base/log.h"
#include "link/session.h"
#include "sys/clock.h"
#include "sys/file.h"
#include "sys/notify.h"
#include "sys/pool.h"
#include "sys/runner.h"

/* How often a connected agent checks that its state folder is still whole. */
#define STATE_LOOK_MS SECOND_MS

struct agent {
    const struct agent_options *options;
    struct runner runner;
    struct state_folder state;
    struct event *state_timer; /* Pending while online. */
    struct pool *disk; /* One thread, so a fix begins only after what was written before it. */
    char root[PATH_MAX];
    char host_name[HOST_NAME_MAX + 1];
    char *program; /* Its path, or NULL if that cannot be found. */
    char *boot_id;
    struct token *token;
    struct credentials *credentials;
    struct dialer *dialer;
    struct session *session;
    struct prober *prober; /* From the first link on: it needs the names that a join gives. */
    /* Made at the start if the agent has joined, and else at the first link. */
    struct fixer *fixer;
    struct error no_fixer; /* Why there is no fixer, once online. */
};

static void send_facts(void *context, const char *check, uint64_t request, json_t *facts)
{
    struct agent *agent = context;
    session_answer(agent->session, check, request, facts);
}

static void on_answered(void *context, const struct probe_answer *answer)
{
    struct agent *agent = context;
    session_set_watched(agent->session, answer->check, answer->watched);
    if (!answer->facts)
        session_answer_error(agent->session, answer->check, answer->request, answer->error_class,
                             answer->error);
    else if (!agent->fixer ||
             !lease_keeper_hold_facts(fixer_lease_keeper(agent->fixer), answer->check,
                                      answer->request, answer->facts))
        send_facts(agent, answer->check, answer->request, answer->facts);
}

static void on_changed(void *context, const char *check)
{
    struct agent *agent = context;
    session_notice_change(agent->session, check);
}

static void on_fix_answered(void *context, const struct fix_answer *answer)
{
    struct agent *agent = context;
    session_answer_fix(agent->session, answer);
}

static void on_fetch(void *context, const struct fetch_request *request)
{
    struct agent *agent = context;
    session_fetch(agent->session, request);
}

static void on_sign(void *context, const char *fix_id, const char *csr)
{
    struct agent *agent = context;
    session_sign(agent->session, fix_id, csr);
}

static void on_lease_answered(void *context, const struct lease_answer *answer)
{
    struct agent *agent = context;
    session_answer_lease(agent->session, answer);
}

static void on_dial_aside(void *context, bool wanted)
{
    struct agent *agent = context;
    if (wanted)
        session_dial_aside(agent->session);
    else
        session_hang_up_aside(agent->session);
}

/* An agent that cannot read its history of fixes still audits. */
static void prepare_fixer(struct agent *agent)
{
    const struct fixer_config config = {
        .loop = agent->runner.loop,
        .disk = agent->disk,
        .state = agent->options->state,
        .root = agent->root,
        .subcloud = agent->credentials->subcloud,
        .host = agent->credentials->host,
        .read_only = agent->options->read_only,
        .reboot_command = agent->options->reboot_command,
        .agent = agent->program,
        .saved_limits = &agent->options->saved_limits,
        .answered = on_fix_answered,
        .fetch = on_fetch,
        .sign = on_sign,
        .context = agent,
        .lease_link = {on_lease_answered, on_dial_aside, send_facts, agent},
    };
    if (agent->fixer)
        fixer_ask_again(agent->fixer);
    else if (!(agent->fixer = fixer_new(&config, &agent->no_fixer)))
        error_prefix(&agent->no_fixer, "this agent cannot tell which fixes it has run");
}

/* Write the state folder again if it was damaged, but only while a controller accepts the agent.
 * Credentials that are refused, as after the host was deleted, are the operator's to remove. */
static void keep_state(struct agent *agent)
{
    bool is_lost = agent->state.lock < 0 || session_has_state_problem(agent->session);
    if (!evtimer_pending(agent->state_timer, NULL) ||
        (!state_folder_has_changed(&agent->state) && !is_lost))
        return;
    struct error err;
    if (state_folder_lock(&agent->state, &err) < 0) {
        session_set_state_problem(agent->session, &err);
        return;
    }
    session_restore_files(agent->session);
    if (agent->fixer)
        fixer_restore_history(agent->fixer);
}

static void on_state_timer(evutil_socket_t fd, short what, void *agent)
{
    (void)fd, (void)what;
    keep_state(agent);
}

static void on_online(void *context)
{
    struct agent *agent = context;
    const struct prober_config config = {
        .loop = agent->runner.loop,
        .root = agent->root,
        .state = agent->options->state,
        .subcloud = agent->credentials->subcloud,
        .host = agent->credentials->host,
        .read_only = agent->options->read_only,
        .answered = on_answered,
        .changed = on_changed,
        .context = agent,
    };
    struct error err;
    if (!agent->prober && !(agent->prober = prober_new(&config, &err)))
        runner_fail(&agent->runner, &err);
    prepare_fixer(agent);
    if (agent->fixer)
        lease_keeper_report(fixer_lease_keeper(agent->fixer));
    struct timeval interval = clock_timeval(STATE_LOOK_MS);
    evtimer_add(agent->state_timer, &interval);
    keep_state(agent);
    notify_running("connected as %s/%s", config.subcloud, config.host);
    malloc_trim(0); /* Give back the heap that the start and the handshake used. */
}

static void on_offline(void *context)
{
    struct agent *agent = context;
    evtimer_del(agent->state_timer);
    notify_running("connecting to the controller");
    if (agent->prober)
        prober_forget_all(agent->prober);
}

static void on_probe(void *context, const struct session_probe *probe)
{
    struct agent *agent = context;
    const struct probe_request request = {.request = probe->request,
                                          .check = probe->check,
                                          .kind = probe->kind,
                                          .input = probe->input,
                                          .timeout_ms = probe->timeout_ms};
    if (agent->prober)
        prober_run(agent->prober, &request);
}

static void on_forget(void *context, const char *check)
{
    struct agent *agent = context;
    if (agent->prober)
        prober_forget(agent->prober, check);
}

static void on_ask_fix(void *context, const char *id)
{
    struct agent *agent = context;
    if (agent->fixer)
        fixer_ask(agent->fixer, id);
    else
        on_fix_answered(agent, &(struct fix_answer){.id = id,
                                                    .outcome = FIX_WORD_FAILED,
                                                    .error = agent->no_fixer.text});
}

static void on_fix(void *context, const struct fix_request *request)
{
    struct agent *agent = context;
    keep_state(agent);
    if (agent->fixer)
        fixer_run(agent->fixer, request);
    else
        on_ask_fix(agent, request->id);
}

static void on_lease(void *context, const struct lease_request *request)
{
    struct agent *agent = context;
    if (agent->fixer)
        lease_keeper_take(fixer_lease_keeper(agent->fixer), request);
}

static void on_reached(void *context)
{
    struct agent *agent = context;
    lease_keeper_reached(fixer_lease_keeper(agent->fixer));
}

static void on_chunk(void *context, const struct chunk *chunk)
{
    struct agent *agent = context;
    if (!agent->fixer)
        return;
    fetcher_set_rate(fixer_fetcher(agent->fixer), session_download_rate(agent->session));
    fetcher_take(fixer_fetcher(agent->fixer), chunk);
}

static void on_fetch_refused(void *context, const char *sha256, const char *why, bool again)
{
    struct agent *agent = context;
    if (agent->fixer)
        fetcher_refused(fixer_fetcher(agent->fixer), sha256, why, again);
}

static void on_signed(void *context, const char *fix_id, const json_t *answer)
{
    struct agent *agent = context;
    if (agent->fixer)
        fixer_take_signed(agent->fixer, fix_id, answer);
}

static void on_refused(void *context, const struct error *why)
{
    struct agent *agent = context;
    struct error err = *why;
    error_prefix(&err, "cannot join");
    runner_fail(&agent->runner, &err);
}

static void on_report(void *context, bool warning, const char *text)
{
    (void)context;
    if (warning)
        log_warn("%s", text);
    else
        log_info("%s", text);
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
    .chunk = on_chunk,
    .fetch_refused = on_fetch_refused,
    .signed_for = on_signed,
    .refused = on_refused,
    .report = on_report,
};

static int find_root(struct agent *agent, struct error *err)
{
    struct stat status;
    if (!realpath(agent->options->root, agent->root) || stat(agent->root, &status) < 0)
        return error_from_errno(err, errno, "--root %s", agent->options->root);
    if (!S_ISDIR(status.st_mode))
        return error_invalid(err, "--root %s is not a folder", agent->options->root);
    return 0;
}

/* Read the root's own boot id if it has one, so that a container or a test can "reboot" by
 * itself. */
static char *read_boot_id(const char *root)
{
    struct error ignored;
    struct buf id = {0};
    char *path = xasprintf("%s" BOOT_ID_PATH, root);
    if (file_read(path, BOOT_ID_BYTES_MAX, &id, &ignored) < 0)
        file_read(BOOT_ID_PATH, BOOT_ID_BYTES_MAX, &id, &ignored);
    free(path);
    buf_truncate(&id, strcspn(buf_text(&id), "\n"));
    return buf_take(&id);
}

static int open_state(struct agent *agent, struct error *err)
{
    const struct agent_options *options = agent->options;
    if (folder_make(options->state, 0700, err) < 0 || state_folder_lock(&agent->state, err) < 0 ||
        !(agent->disk = pool_new(agent->runner.loop, 1, err)))
        return -1;
    agent->credentials =
        credentials_open(options->state, options->token != NULL, file_replace, err);
    return agent->credentials ? 0 : -1;
}

static int prepare_join(struct agent *agent, struct session_config *config, struct error *err)
{
    const struct agent_options *options = agent->options;
    if (!(agent->token = token_read(options->token, err)))
        return -1;
    if (!options->host && gethostname(agent->host_name, sizeof(agent->host_name)) < 0)
        return error_from_errno(err, errno, "give --name, as the host name cannot be read");

    config->token = agent->token;
    config->subcloud = options->subcloud;
    config->host = options->host ? options->host : agent->host_name;
    if (host_name_check(config->host, err) < 0)
        return error_prefix(err, "--name");
    if (config->subcloud && name_check("subcloud", config->subcloud, err) < 0)
        return error_prefix(err, "--subcloud");
    return 0;
}

/* A token that cannot be read is no reason to stop an agent that has joined. */
static void prepare_return(struct agent *agent, struct session_config *config)
{
    struct error err;
    const struct agent_options *options = agent->options;
    const struct credentials *credentials = agent->credentials;
    if (options->token && !(config->token = agent->token = token_read(options->token, &err)))
        log_warn("ignoring --join: %s", err.text);
    if ((options->host && !host_name_same(options->host, credentials->host)) ||
        (options->subcloud && !text_equal(options->subcloud, credentials->subcloud)))
        log_warn("%s has joined as %s/%s; --name and --subcloud count only for a join",
                 options->state, credentials->subcloud, credentials->host);
}

static int start(struct agent *agent, struct error *err)
{
    if (runner_init(&agent->runner, err) < 0 || notify_open(agent->runner.loop, err) < 0 ||
        find_root(agent, err) < 0 || open_state(agent, err) < 0 ||
        !(agent->dialer = dialer_new(agent->runner.loop, NULL, err)))
        return -1;
    agent->program = realpath("/proc/self/exe", NULL);
    agent->boot_id = read_boot_id(agent->root);

    struct session_config config = {.dialer = agent->dialer,
                                    .credentials = agent->credentials,
                                    .disk = agent->disk,
                                    .boot_id = agent->boot_id,
                                    .read_only = agent->options->read_only,
                                    .handlers = &handlers,
                                    .context = agent};
    if (agent->credentials->certificate)
        prepare_return(agent, &config);
    else if (prepare_join(agent, &config, err) < 0)
        return -1;
    agent->session = session_new(&config);
    agent->state_timer = event_new(agent->runner.loop, -1, EV_PERSIST, on_state_timer, agent);
    if (agent->credentials->certificate) /* Half a fix must be undone even with no controller. */
        prepare_fixer(agent);
    /* The agent is ready before it is connected: a host's boot must not wait for its link. */
    notify_running(agent->credentials->certificate ? "connecting to the controller" : "joining");
    return 0;
}

int agent_run(const struct agent_options *options, struct error *err)
{
    struct agent agent = {.options = options, .state = {.path = options->state, .lock = -1}};
    int rc = start(&agent, err) < 0 ? -1 : runner_run(&agent.runner, err);

    notify_stopping();
    if (agent.state_timer) {
        keep_state(&agent);
        event_free(agent.state_timer);
    }
    fixer_stop(agent.fixer);
    pool_free(agent.disk);
    fixer_free(agent.fixer);
    prober_free(agent.prober);
    session_free(agent.session);
    dialer_free(agent.dialer);
    credentials_free(agent.credentials);
    token_free(agent.token);
    free(agent.boot_id);
    free(agent.program);
    notify_close();
    runner_fini(&agent.runner);
    state_folder_unlock(&agent.state);
    return rc;
}
