#include "swarm/fixes.h"

#include <stdio.h>
#include <stdlib.h>

#include "swarm/shell.h"
#include "sys/clock.h"

/* The results that a host remembers, which is few as a swarm has many hosts. The oldest goes. */
#define RESULTS_MAX 8

static void boot(struct host_fixes *fixes)
{
    snprintf(fixes->boot_id.text, sizeof(fixes->boot_id.text), "boot-%u", ++fixes->boots);
}

void fixes_init(struct host_fixes *fixes, struct event_base *loop, struct session *session,
                struct swarm_host *host)
{
    fixes->loop = loop;
    fixes->session = session;
    fixes->host = host;
    fixes->trial = (struct host_trial){.loop = loop, .session = session, .changes = &host->changes};
    boot(fixes);
}

static void remember(struct host_fixes *fixes, const char *id, json_t *result)
{
    if (!fixes->results)
        fixes->results = json_object();
    json_put(fixes->results, id, result);
    const char *oldest = json_object_iter_key(json_object_iter(fixes->results));
    if (json_object_size(fixes->results) > RESULTS_MAX && !text_equal(oldest, fixes->running))
        json_object_del(fixes->results, oldest);
}

void fixes_ask(struct host_fixes *fixes, const char *id)
{
    if (text_equal(id, fixes->running))
        return;
    if (!json_object_get(fixes->results, id))
        remember(fixes, id, json_pack("{ss}", "outcome", FIX_WORD_NOT_STARTED));
    const json_t *result = json_object_get(fixes->results, id);
    session_answer_fix(fixes->session,
                       &(struct fix_answer){.id = id,
                                            .outcome = json_get_text(result, "outcome"),
                                            .error = json_get_text(result, "error"),
                                            .output = json_get_text(result, "output")});
}

static void on_ending(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct host_fixes *fixes = context;
    char *id = fixes->running;
    fixes->running = NULL;
    trial_end_fix(&fixes->trial);
    if (fixes->reboots) { /* The controller asks for the result again on the new link. */
        boot(fixes);
        session_redial(fixes->session);
    }
    fixes_ask(fixes, id);
    free(id);
}

static int fix_file(struct host_fixes *fixes, const struct hosts *hosts, json_t *input,
                    struct error *err)
{
    const char *path = json_get_text_or(input, "path", "");
    if (json_object_get(input, "owner"))
        return error_set(err, "a swarm host's files all belong to root");

    json_t *facts = hosts_file_facts(hosts, fixes->host, path);
    const char *sha256 = json_get_text_or(input, "sha256", json_get_text(facts, "sha256"));
    const char *mode = json_get_text_or(input, "mode", json_get_text(facts, "mode"));
    struct host_changes *changes = &fixes->host->changes;
    json_t *files = changes->files ? json_copy(changes->files) : json_object();
    json_put(files, path, hosts_file_new(json_get_flag(input, "absent") ? NULL : sha256, mode));
    json_decref(facts);
    json_decref(changes->files);
    changes->files = files;
    return 0;
}

static int fix_patches(struct host_fixes *fixes, json_t *input)
{
    if (json_get_flag(input, "prestage"))
        return 0;
    struct host_changes *changes = &fixes->host->changes;
    json_t *patches = changes->patches ? json_copy(changes->patches) : json_object(), *entry;
    size_t i;
    json_array_foreach(json_object_get(input, "remove"), i, entry)
        json_object_del(patches, json_get_text_or(entry, "id", ""));
    json_array_foreach(json_object_get(input, "install"), i, entry) {
        json_put(patches, json_get_text_or(entry, "id", ""),
                 json_pack("{ss ss*}", "state", "installed", "content",
                           json_get_text(entry, "content")));
    }
    json_decref(changes->patches);
    changes->patches = patches;
    return 0;
}

static int run_command(const struct fix_request *request, struct shell_run *run, struct error *err)
{
    if (shell_emulate(json_object_get(request->input, "run"), run, err) < 0)
        return -1;
    if (run->slept_ms > request->timeout_ms)
        return error_set(err, "the command did not end in time");
    return run->status ? error_set(err, "the command exited with %d", run->status) : 0;
}

bool fixes_run(struct host_fixes *fixes, const struct hosts *hosts,
               const struct fix_request *request)
{
    if (fixes->running || json_object_get(fixes->results, request->id) ||
        !trial_begin_fix(&fixes->trial, request)) {
        fixes_ask(fixes, request->id);
        return false;
    }
    struct shell_run run = {0};
    struct error err;
    int rc = 0;
    fixes->reboots = false;
    if (text_equal(request->kind, "file"))
        rc = fix_file(fixes, hosts, request->input, &err);
    else if (text_equal(request->kind, "patch"))
        rc = fix_patches(fixes, request->input);
    else if (text_equal(request->kind, "command"))
        rc = run_command(request, &run, &err);
    else if (text_equal(request->kind, "undo"))
        rc = trial_undo(&fixes->trial, json_get_text_or(request->input, "step", ""), &err);
    else if (text_equal(request->kind, "reboot")) /* A swarm's host never asks for one. */
        fixes->reboots = !json_get_flag(request->input, "if_needed");
    else
        rc = error_set(&err, "a swarm host cannot fix the kind \"%.64s\"", request->kind);

    fixes->running = xstrdup(request->id);
    remember(fixes, request->id,
             json_pack("{ss so so}", "outcome", rc < 0 ? FIX_WORD_FAILED : FIX_WORD_DONE, "error",
                       json_text(rc < 0 ? err.text : NULL), "output", json_text(run.output.data)));
    buf_fini(&run.output);

    if (!fixes->ending)
        fixes->ending = evtimer_new(fixes->loop, on_ending, fixes);
    struct timeval delay = clock_timeval(min_ms(run.slept_ms, request->timeout_ms));
    evtimer_add(fixes->ending, &delay);
    return true;
}

void fixes_fini(struct host_fixes *fixes)
{
    if (fixes->ending)
        event_free(fixes->ending);
    trial_fini(&fixes->trial);
    json_decref(fixes->host->changes.files);
    json_decref(fixes->host->changes.patches);
    json_decref(fixes->results);
    free(fixes->running);
}
