#include "probes/service/unit.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "probes/frame/execute.h"
#include "probes/service/drop_ins.h"
#include "probes/service/process.h"

#define SYSTEMCTL "systemctl"
#define SYSTEMD_RUNS "/run/systemd/system" /* What sd_booted(3) tests. */
#define ACTIVATED "InactiveExitTimestampMonotonic"
#define RELOADED "UnitsLoadTimestampMonotonic"
#define PROPERTIES                                                             \
    "Id,LoadState,ActiveState,SubState,MainPID,NeedDaemonReload,FragmentPath," \
    "DropInPaths," ACTIVATED

/* The real path of the first systemctl in the root's /usr/bin or on PATH. */
static bool locate(const struct root *root, char program[PATH_MAX])
{
    const char *path = getenv("PATH");
    char *folders = xasprintf("%s/usr/bin:%s", root->path, path ? path : ""), *rest = folders;
    bool found = false;
    for (const char *folder; !found && (folder = strsep(&rest, ":"));) {
        char *candidate = xasprintf("%s/" SYSTEMCTL, folder);
        found = folder[0] == '/' && access(candidate, X_OK) == 0 && realpath(candidate, program);
        free(candidate);
    }
    free(folders);
    return found;
}

static bool is_script(const char *program)
{
    char start[2];
    FILE *file = fopen(program, "re");
    bool script = file && fread(start, sizeof(start), 1, file) == 1 && memcmp(start, "#!", 2) == 0;
    if (file)
        fclose(file);
    return script;
}

/* A real systemctl talks to the machine's systemd wherever it lies, and a script of the machine's
 * may wrap one. So trust a script of the root's own, or a private one where no systemd runs. */
static bool is_stand_in(const struct root *root, const char *program)
{
    bool in_root = text_starts_with(program, root->path) && program[strlen(root->path)] == '/';
    bool installed = text_starts_with(program, "/usr/") || text_starts_with(program, "/bin/");
    return is_script(program) && (in_root || (!installed && access(SYSTEMD_RUNS, F_OK) < 0));
}

static int choose_systemctl(const struct root *root, char program[PATH_MAX], struct error *err)
{
    if (text_equal(root->path, "/"))
        snprintf(program, PATH_MAX, SYSTEMCTL);
    else if (!locate(root, program) || !is_stand_in(root, program))
        return error_set(err, "this agent has a --root, and must not reach the machine's systemd; "
                              "use \"pid\" and \"restart\", or give the root a script as "
                              "/usr/bin/" SYSTEMCTL);
    return 0;
}

/* The value in the output of `systemctl show`, which ends with its line; empty if there is none. */
static const char *find_property(const char *output, const char *name)
{
    for (const char *line = output; *line; line += strspn(line, "\n")) {
        if (text_starts_with(line, name) && line[strlen(name)] == '=')
            return line + strlen(name) + 1;
        line += strcspn(line, "\n");
    }
    return "";
}

/* A property's value at its full length, for the caller to free. */
static char *whole_property(const char *output, const char *name)
{
    const char *text = find_property(output, name);
    return xstrndup(text, strcspn(text, "\n"));
}

static struct phrase property(const char *output, const char *name)
{
    struct phrase value;
    const char *text = find_property(output, name);
    text_clean(value.text, sizeof(value.text), text, strcspn(text, "\n"));
    return value;
}

static int64_t number_property(const char *output, const char *name, int64_t max)
{
    int64_t number;
    struct error ignored;
    return text_to_count(property(output, name).text, 0, max, &number, &ignored) < 0 ? 0 : number;
}

static int read_unit(const char *output, struct service_state *state, struct error *err)
{
    static const char *const up_states[] = {"active", "reloading", "refreshing", NULL};
    struct phrase active = property(output, "ActiveState"), load = property(output, "LoadState");
    int64_t pid = number_property(output, "MainPID", INT32_MAX);
    if (!active.text[0])
        return error_set(err, SYSTEMCTL " show did not print the unit's ActiveState");

    bool up = text_find(up_states, active.text) >= 0;
    state->missing = text_equal(load.text, "not-found");
    if (!up && (state->missing || text_equal(load.text, "masked")))
        snprintf(state->detail, sizeof(state->detail), "the unit is %s", load.text);
    else
        snprintf(state->detail, sizeof(state->detail), "the unit is %s (%s)", active.text,
                 property(output, "SubState").text);
    const char *id = find_property(output, "Id");
    text_clean(state->id, sizeof(state->id), id, strcspn(id, "\n"));
    text_clean(state->active, sizeof(state->active), active.text, strlen(active.text));
    state->failed = text_equal(active.text, "failed");
    state->inactive = text_equal(active.text, "inactive");
    state->starting = pid != 0 && text_equal(active.text, "activating");
    if (pid != 0 && (up || state->starting))
        return service_find_process(pid, state, err);

    /* A unit may be active with no process, like a firewall that loads its rules and ends. The
     * clock of its activation stands still in a suspend, so the start can only seem too early,
     * which hides no change. */
    state->running = up;
    state->run.started_ms = number_property(output, ACTIVATED, INT64_MAX) / 1000;
    return 0;
}

static struct unit_state read_loading(const struct root *root, const char *output)
{
    struct phrase needs_reload = property(output, "NeedDaemonReload");
    struct unit_state unit = {
        .is_loaded =
            needs_reload.text[0] && text_equal(property(output, "LoadState").text, "loaded"),
        .awaits_reload = text_equal(needs_reload.text, "yes"),
        .activated_us = number_property(output, ACTIVATED, INT64_MAX),
    };
    if (unit.is_loaded && !unit.awaits_reload) {
        char *id = whole_property(output, "Id"), *file = whole_property(output, "FragmentPath");
        unit.awaits_reload =
            service_has_new_override(root, id, file) ||
            service_has_new_drop_in(root, id, find_property(output, "DropInPaths"));
        free(file);
        free(id);
    }
    return unit;
}

int service_find_unit(const struct probe_context *context, const char *unit,
                      struct service_state *state, struct error *err)
{
    char program[PATH_MAX];
    const char *const argv[] = {program, "show", ("--property=" PROPERTIES), "--", unit, NULL};
    struct process_result result;
    if (unit_name_check(unit, err) < 0 || choose_systemctl(&context->root, program, err) < 0 ||
        probe_execute(context, SYSTEMCTL, argv, &result, err) < 0)
        return -1;
    state->unit = read_loading(&context->root, buf_text(&result.output));
    int rc = result.code == 0
                 ? read_unit(buf_text(&result.output), state, err)
                 : error_set(err, SYSTEMCTL " failed: %s", probe_stderr_tail(&result).text);
    process_result_fini(&result);
    return rc;
}

int64_t service_last_reload_us(const struct probe_context *context)
{
    char program[PATH_MAX];
    const char *const argv[] = {program, "show", ("--property=" RELOADED), NULL};
    struct process_result result;
    struct error ignored;
    if (choose_systemctl(&context->root, program, &ignored) < 0 ||
        probe_execute(context, SYSTEMCTL, argv, &result, &ignored) < 0)
        return 0;
    int64_t reloaded_us = number_property(buf_text(&result.output), RELOADED, INT64_MAX);
    process_result_fini(&result);
    return reloaded_us;
}

/* `systemctl cat` puts "# PATH" before each file. Comments do not count, and neither does what
 * `systemctl set-property` has written, which took effect at once. */
static struct digest digest_settings(char *text)
{
    EVP_MD_CTX *digest = digest_start();
    bool counts = true;
    for (const char *line; (line = strsep(&text, "\n"));) {
        if (text_starts_with(line, "# /"))
            counts = !strstr(line, "/system.control/");
        if (counts && line[0] && line[0] != '#' && line[0] != ';')
            digest_add(digest, line, strlen(line) + 1);
    }
    return digest_finish(digest);
}

/* Exit 1 is for a unit with no file, or with one that we may not read. */
int service_digest_unit(const struct probe_context *context, const char *unit,
                        struct digest *digest, struct error *err)
{
    char program[PATH_MAX];
    const char *const argv[] = {program, "cat", "--", unit, NULL};
    struct process_result result;
    if (choose_systemctl(&context->root, program, err) < 0 ||
        probe_execute(context, SYSTEMCTL " cat", argv, &result, err) < 0)
        return -1;
    *digest = result.code == 0 ? digest_settings(result.output.data) : (struct digest){""};
    process_result_fini(&result);
    return 0;
}

int service_reload_units(struct fix_context *context, struct error *err)
{
    char program[PATH_MAX];
    const char *const argv[] = {program, "daemon-reload", NULL};
    if (choose_systemctl(&context->host.root, program, err) < 0)
        return -1;
    return fix_execute(context, SYSTEMCTL " daemon-reload", argv, err);
}

int service_tell_unit(struct fix_context *context, const char *verb, const char *unit,
                      struct error *err)
{
    char program[PATH_MAX];
    const char *const argv[] = {program, verb, "--", unit, NULL};
    if (choose_systemctl(&context->host.root, program, err) < 0)
        return -1;
    char *what = xasprintf(SYSTEMCTL " %s", verb);
    int rc = fix_execute(context, what, argv, err);
    free(what);
    return rc;
}

int service_ask_unit(const struct probe_context *context, const char *verb, const char *unit,
                     struct phrase *answer, struct error *err)
{
    char program[PATH_MAX];
    const char *const argv[] = {program, verb, "--", unit, NULL};
    struct process_result result;
    if (choose_systemctl(&context->root, program, err) < 0 ||
        probe_execute_any(context, argv, &result, err) < 0)
        return -1;
    const char *output = buf_text(&result.output);
    text_clean(answer->text, sizeof(answer->text), output, strcspn(output, "\n"));
    int rc = 0;
    if (result.ending != PROCESS_EXITED)
        rc = error_as(err, result.ending == PROCESS_TIMED_OUT ? ERROR_UNAVAILABLE : ERROR_FAILED,
                      SYSTEMCTL " %s %s", verb,
                      process_ending_text(result.ending, result.code).text);
    process_result_fini(&result);
    return rc;
}

/* Run systemctl, whatever comes of it. `argv` starts with `program`, which this fills in. */
static void attempt(const struct probe_context *context, char program[PATH_MAX],
                    const char *const *argv)
{
    struct process_result result;
    struct error ignored;
    if (choose_systemctl(&context->root, program, &ignored) == 0 &&
        probe_execute_any(context, argv, &result, &ignored) == 0)
        process_result_fini(&result);
}

void service_forget_failures(const struct probe_context *context, const char *unit)
{
    char program[PATH_MAX];
    attempt(context, program, (const char *const[]){program, "reset-failed", "--", unit, NULL});
}

void service_await_boot(const struct probe_context *context)
{
    char program[PATH_MAX];
    attempt(context, program, (const char *const[]){program, "is-system-running", "--wait", NULL});
}
