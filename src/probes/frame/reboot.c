/* The request is noted in the agent's state folder, as {fix, boot_id, deadline_ms}, and not under
 * the root: a host that falls back to its old files must still know that it was rebooted. */
#include "probes/frame/reboot.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/duration.h"
#include "probes/frame/execute.h"
#include "probes/fs/boot_id.h"
#include "sys/clock.h"
#include "sys/file.h"

#define SYSTEM_REBOOT "/sbin/reboot"
#define POLL_NS (100 * 1000 * 1000)

static const char *command_of(const struct fix_context *context)
{
    if (context->reboot_command)
        return context->reboot_command;
    return text_equal(context->host.root.path, "/") ? SYSTEM_REBOOT : NULL;
}

static char *note_path(const struct probe_context *context)
{
    return xasprintf("%s/reboot.json", context->state);
}

int reboot_check(const struct fix_context *context, struct error *err)
{
    struct phrase boot_id;
    if (!command_of(context))
        return error_set(err, "an agent with --root can reboot only with a --reboot-command");
    return boot_id_read(&context->host.root, &boot_id, err);
}

int reboot_await(const struct root *root, const char *old_boot_id, int64_t deadline_ms,
                 struct error *err)
{
    for (;;) {
        struct phrase boot_id;
        struct error unreadable;
        if (boot_id_read(root, &boot_id, &unreadable) == 0 &&
            !text_equal(boot_id.text, old_boot_id))
            return 0;
        if (clock_mono_ms() >= deadline_ms)
            return error_as(err, ERROR_UNAVAILABLE,
                            "the host was told to reboot, but had the same boot id at the deadline "
                            "(fix_timeout)");
        nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
    }
}

static int await_new_boot(const struct root *root, json_t *note, struct error *err)
{
    /* A deadline on the monotonic clock means nothing in another boot, so it is capped. */
    int64_t deadline_ms = min_ms(json_get_int(note, "deadline_ms", 0), clock_mono_ms() + DAY_MS);
    return reboot_await(root, json_get_text(note, "boot_id"), deadline_ms, err);
}

/* The reboot command comes from the host's owner, never from the controller, so a shell may run
 * it. */
int reboot_request(struct fix_context *context, struct error *err)
{
    return fix_execute(context, "the reboot command",
                       (const char *const[]){"/bin/sh", "-c", command_of(context), NULL}, err);
}

static int note_and_request(struct fix_context *context, json_t *note, struct error *err)
{
    char *path = note_path(&context->host);
    int rc = file_replace_json(path, note, err);
    if (rc == 0)
        rc = reboot_request(context, err);
    if (rc < 0)
        unlink(path);
    free(path);
    return rc;
}

int reboot_and_wait(struct fix_context *context, struct error *err)
{
    const struct probe_context *host = &context->host;
    struct phrase boot_id;
    if (boot_id_read(&host->root, &boot_id, err) < 0)
        return -1;
    struct saving *saving = &context->saving;
    if (saving_is_wanted(saving) &&
        saving_add(saving, "reboot", json_pack("{ss}", "boot_id", boot_id.text), err) < 0 &&
        saving_fall_short(saving, err) < 0)
        return -1;
    json_t *note = json_pack("{ss ss sI}", "fix", host->fix_id, "boot_id", boot_id.text,
                             "deadline_ms", (json_int_t)host->deadline_ms);
    int rc = note_and_request(context, note, err) < 0 ? -1 : await_new_boot(&host->root, note, err);
    json_decref(note);
    return rc;
}

int reboot_resume(const struct probe_context *context, struct error *err)
{
    char *path = note_path(context);
    json_t *note = json_load_file(path, 0, NULL);
    int rc = 0;
    if (text_equal(json_get_text(note, "fix"), context->fix_id))
        rc = await_new_boot(&context->root, note, err) < 0 ? -1 : 1;
    json_decref(note);
    free(path);
    return rc;
}

bool reboot_was_part_of_step(const struct fix_context *context)
{
    struct phrase now;
    struct error unreadable;
    json_t *entry = saved_step_find(context->undoing, "reboot", NULL, NULL);
    return entry && (boot_id_read(&context->host.root, &now, &unreadable) < 0 ||
                     !text_equal(now.text, json_get_text(entry, "boot_id")));
}

int reboot_undo_check(struct fix_context *context, json_t *entry, struct error *err)
{
    (void)entry;
    return reboot_was_part_of_step(context) ? reboot_check(context, err) : 0;
}
