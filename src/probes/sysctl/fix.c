#include "probes/sysctl/fix.h"

#include <stdlib.h>

#include "checks/sysctl.h"
#include "probes/fs/boot_id.h"
#include "probes/fs/transaction.h"
#include "probes/sysctl/running.h"
#include "probes/sysctl/stored.h"

struct setting_change {
    const char *name, *old, *value;
};

/* Other people's files are not ours to edit, and the fix would not last against them. */
static int check_not_overridden(const struct root *root, const char *name, const char *value,
                                struct error *err)
{
    json_t *stored = sysctl_stored_read(root, NULL, name, err), *line;
    int rc = stored ? 0 : -1;
    size_t i;
    json_array_foreach(stored, i, line) {
        if (json_get_flag(line, "overrides") &&
            !sysctl_values_equal(json_get_text(line, "value"), value))
            rc = error_set(err,
                           "%.300s sets %s to another value, and would override Muster's file; "
                           "remove that line first",
                           json_get_text(line, "file"), name);
    }
    json_decref(stored);
    return rc;
}

/* Empty if the root has none. */
static struct phrase present_boot(const struct root *root)
{
    struct phrase id;
    struct error ignored;
    return boot_id_read(root, &id, &ignored) < 0 ? (struct phrase){""} : id;
}

static int save_running(struct fix_context *context, const struct setting_change *change,
                        struct error *err)
{
    json_t *entry =
        json_pack("{ss so ss ss}", "name", change->name, "old", json_text(change->old), "new",
                  change->value, "boot_id", present_boot(&context->host.root).text);
    return saving_add(&context->saving, "sysctl", entry, err);
}

static int set_running(struct fix_context *context, const struct setting_change *change,
                       struct error *err)
{
    struct saving *saving = &context->saving;
    if (sysctl_values_equal(change->old, change->value))
        return 0;
    if (saving_is_wanted(saving) && save_running(context, change, err) < 0 &&
        saving_fall_short(saving, err) < 0)
        return -1;
    return sysctl_running_write(&context->host.root, change->name, change->value, err);
}

/* A write may have side effects even if it changes nothing, so none is made without need. */
static int put_back(const struct root *root, const char *name, const char *old, struct error *err)
{
    return sysctl_running_is(root, name, old) ? 0 : sysctl_running_write(root, name, old, err);
}

/* The kernel goes first, so that no file ever holds a value that it refuses. */
static int set_both(struct fix_context *context, const struct setting_change *change,
                    struct error *err)
{
    const struct root *root = &context->host.root;
    char *file = sysctl_own_file(change->name);
    char *text = xasprintf("# Written by Muster.\n%s = %s\n", change->name, change->value);
    struct transaction *transaction = transaction_new_direct(root, &context->saving);
    int rc = transaction_save_for_text(transaction, file, text, ATTRIBUTES_KEPT, err);
    if (rc == 0)
        rc = set_running(context, change, err);
    if (rc == 0)
        rc = transaction_write_text(transaction, file, text, ATTRIBUTES_KEPT, err);
    rc = transaction_end(transaction, rc, err);
    free(text);
    free(file);

    struct error stuck;
    if (rc < 0 && put_back(root, change->name, change->old, &stuck) < 0) {
        context->saving.untouched = false;
        error_set(err, "%s; and the old value is not back: %s", err->text, stuck.text);
    }
    return rc;
}

int sysctl_fix(struct fix_context *context, json_t *input, struct error *err)
{
    const struct root *root = &context->host.root;
    const char *name = json_get_text_or(input, "name", ""), *value = json_get_text(input, "value");
    if (!value)
        error_invalid(err, "the request names no value");
    if (!value || sysctl_name_check(name, err) < 0 || sysctl_value_check(value, err) < 0 ||
        check_not_overridden(root, name, value, err) < 0)
        return saving_fail_untouched(&context->saving);
    char *old = sysctl_running_read(root, name, err);
    if (!old)
        return saving_fail_untouched(&context->saving);
    int rc = set_both(context, &(struct setting_change){name, old, value}, err);
    free(old);
    return rc;
}

static struct setting_change change_of(json_t *entry)
{
    return (struct setting_change){json_get_text_or(entry, "name", ""),
                                   json_get_text_or(entry, "old", ""),
                                   json_get_text_or(entry, "new", "")};
}

/* A boot wipes the running value. If it has not brought the fix's again, as when the host went down
 * before the file was written, nothing is left to put back. */
static bool was_lost_at_boot(const struct root *root, json_t *entry)
{
    struct setting_change change = change_of(entry);
    return !text_equal(json_get_text_or(entry, "boot_id", ""), present_boot(root).text) &&
           !sysctl_running_is(root, change.name, change.value);
}

/* Nor is anything left of a setting that has gone away with its interface or module. */
int sysctl_undo_check(struct fix_context *context, json_t *entry, struct error *err)
{
    struct setting_change change = change_of(entry);
    if (was_lost_at_boot(&context->host.root, entry))
        return 0;
    char *now = sysctl_running_read(&context->host.root, change.name, err);
    if (!now)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;
    bool is_known = sysctl_values_equal(now, change.old) || sysctl_values_equal(now, change.value);
    free(now);
    return is_known
               ? 0
               : error_as(err, ERROR_CONFLICT, "%s has been changed since the fix", change.name);
}

int sysctl_undo_restore(struct fix_context *context, json_t *entry, struct error *err)
{
    struct setting_change change = change_of(entry);
    if (was_lost_at_boot(&context->host.root, entry))
        return 0;
    int rc = put_back(&context->host.root, change.name, change.old, err);
    return rc < 0 && errnum_is_missing(err->errnum) ? 0 : rc;
}
