/* This runs dpkg and not apt, which refuses to work among broken packages: a failed fix leaves just
 * those. The way back leads through states that dpkg would refuse, so it is forced. It ends in a
 * state that the host has been in, and the check has seen to it that nothing else breaks. */
#include "probes/package/deb_undo.h"

#include <stdlib.h>

#include "probes/package/apt_tool.h"
#include "probes/package/changes.h"
#include "probes/package/deb_relations.h"
#include "probes/package/dpkg_tool.h"
#include "probes/package/tool.h"
#include "sys/file.h"

#define FORCES "--force-downgrade,depends,breaks,conflicts,overwrite,remove-reinstreq"
#define PUT_OFF "put_off" /* In the entry: its packages are configured once all files are back. */

static int check_holds(json_t *changes, json_t *installed, struct error *err)
{
    const char *key;
    json_t *change;
    json_object_foreach(changes, key, change) {
        if (dpkg_is_held(json_object_get(installed, key)))
            return error_as(err, ERROR_CONFLICT,
                            "the package %s has been put on hold since; " DPKG_HOLD_ADVICE, key);
    }
    return 0;
}

static int check_installed(struct fix_context *context, json_t *entry, json_t *installed,
                           struct error *err)
{
    json_t *versions = json_object(), *changes = changes_of_step(context), *package;
    const char *key, *dependant = deb_find_dependant(installed, changes);
    json_object_foreach(installed, key, package)
        json_put_text(versions, key, dpkg_version(package));
    int rc = changes_check(context, entry, versions, err) < 0
                 ? -1
                 : check_holds(changes, installed, err);
    if (rc == 0 && dependant)
        rc = error_as(err, ERROR_CONFLICT,
                      "the package %s has come to depend on what the fix installed", dependant);
    json_decref(changes);
    json_decref(versions);
    return rc;
}

/* The lock is waited for, since the holder may be about to change these very packages. */
int deb_undo_check(struct fix_context *context, json_t *entry, struct error *err)
{
    int lock = dpkg_lock(context, err);
    if (lock < 0) {
        err->kind = ERROR_FAILED; /* Unlike a conflict, this may pass. */
        return -1;
    }
    json_t *installed = dpkg_list(context, err);
    int rc = installed ? check_installed(context, entry, installed, err) : -1;
    json_decref(installed);
    return fd_close_after(lock, rc);
}

/* What is still to do, as lists of arguments for dpkg. */
struct way_back {
    json_t *unpack, *remove, *purge, *configure;
    bool files_moved; /* Some package may have taken over files from one that goes back. */
};

static bool is_replaced(const char *key, json_t *changes, json_t *installed)
{
    const char *name = json_get_text(json_object_get(installed, key), "name"), *other;
    json_t *change;
    json_object_foreach(changes, other, change) {
        const char *replaces = json_get_text(json_object_get(installed, other), "replaces");
        if (replaces && deb_relations_name(replaces, name ? name : key))
            return true;
    }
    return false;
}

static void plan_old_version(struct way_back *way, const struct fix_context *context, json_t *entry,
                             const char *key, json_t *installed)
{
    json_t *changes = json_object_get(entry, "packages"), *change = json_object_get(changes, key);
    json_t *package = json_object_get(installed, key);
    bool was_finished = !json_get_flag(change, "unfinished");
    const char *before = json_get_text(change, "before");
    /* A patch may bring another build of the same version. */
    bool was_reinstalled = text_equal(before, json_get_text(change, "after"));
    if (text_equal(dpkg_version(package), before) && !was_reinstalled &&
        !(was_finished && dpkg_is_unfinished(package)))
        return;
    char *copy = changes_copy_path(context, entry, change);
    TOOL_ADD(way->unpack, copy);
    free(copy);
    if (was_finished)
        TOOL_ADD(way->configure, json_get_text(change, "id"));
    way->files_moved |= is_replaced(key, changes, installed);
}

static void plan_way_back(struct way_back *way, const struct fix_context *context, json_t *entry,
                          json_t *installed)
{
    const char *key;
    json_t *change;
    json_object_foreach(json_object_get(entry, "packages"), key, change) {
        json_t *package = json_object_get(installed, key);
        if (json_get_text(change, "before"))
            plan_old_version(way, context, entry, key, installed);
        else if (package && !json_get_flag(change, "known"))
            TOOL_ADD(way->purge, json_get_text(package, "id"));
        else if (dpkg_version(package))
            TOOL_ADD(way->remove, json_get_text(package, "id"));
    }
}

static int run_dpkg(struct fix_context *context, const char *action, json_t *arguments,
                    struct error *err)
{
    if (json_array_size(arguments) == 0)
        return 0;
    json_t *command = TOOL_ADD(dpkg_command(&context->host.root), FORCES, action, "--");
    json_array_extend(command, arguments);
    return tool_run(context, command, err);
}

static bool is_needed_by_changed(json_t *package, json_t *changes, json_t *installed)
{
    const char *key;
    json_t *change;
    json_object_foreach(changes, key, change) {
        const char *depends = json_get_text(json_object_get(installed, key), "depends");
        if (depends && deb_relations_name(depends, json_get_text(package, "name")))
            return true;
    }
    return false;
}

/* apt also marks packages that it does not change: what a removed metapackage held becomes manual.
 * A new package is made manual before it goes, or apt would remember it as automatic. */
static int restore_marks(struct fix_context *context, json_t *entry, struct error *err)
{
    json_t *installed = apt_prepare(context, err) < 0 ? NULL : dpkg_list(context, err), *package;
    json_t *now = installed ? apt_automatic(context, err) : NULL;
    json_t *changes = json_object_get(entry, "packages");
    json_t *to_auto = json_object(), *to_manual = json_object();
    const char *key;
    json_object_foreach(installed, key, package) {
        bool was = json_object_get(json_object_get(entry, "automatic"), key);
        if (dpkg_version(package) && was != (json_object_get(now, key) != NULL) &&
            (json_object_get(changes, key) ||
             (was && is_needed_by_changed(package, changes, installed))))
            json_put_flag(was ? to_auto : to_manual, key, true);
    }
    int rc = !now || apt_mark(context, "auto", to_auto, err) < 0
                 ? -1
                 : apt_mark(context, "manual", to_manual, err);
    json_decref(to_manual);
    json_decref(to_auto);
    json_decref(now);
    json_decref(installed);
    return rc;
}

/* A stage that fails does not stop the rest, each of which may be what saves the host. `err` keeps
 * the first failure. */
static int clear_up(struct fix_context *context, json_t *entry, const struct way_back *way,
                    struct error *err)
{
    struct error later;
    bool failed = restore_marks(context, entry, err) < 0;
    failed |= run_dpkg(context, "--remove", way->remove, failed ? &later : err) < 0;
    failed |= run_dpkg(context, "--purge", way->purge, failed ? &later : err) < 0;
    if (way->files_moved) /* dpkg would not give them back while the other package was there. */
        failed |= run_dpkg(context, "--unpack", way->unpack, failed ? &later : err) < 0;
    failed |= changes_restore_files(context, entry, failed ? &later : err) < 0;
    return failed ? -1 : 0;
}

/* The packages' scripts restart services, which must not read a file that an earlier fix of the
 * step has broken. They may also fail on one. Either way, deb_undo_finish() takes over. */
static void configure_or_put_off(struct fix_context *context, json_t *entry,
                                 const struct way_back *way)
{
    struct error ignored;
    if (!changes_follow_only_files(context, entry) &&
        run_dpkg(context, "--configure", way->configure, &ignored) == 0)
        return;
    json_put_flag(entry, PUT_OFF, true);
    saved_step_write(context->undoing, &ignored);
}

/* The new versions go while the packages that came with them are still there, since their scripts
 * may need those. If one of the new versions stays, as on a full disk, it goes on needing them. */
static int go_back(struct fix_context *context, json_t *entry, const struct way_back *way,
                   struct error *err)
{
    changes_begin_undo(context, entry);
    int rc = run_dpkg(context, "--unpack", way->unpack, err) < 0
                 ? -1
                 : clear_up(context, entry, way, err);
    configure_or_put_off(context, entry, way);
    return rc;
}

int deb_undo_restore(struct fix_context *context, json_t *entry, struct error *err)
{
    int lock = dpkg_lock(context, err);
    if (lock < 0)
        return -1;
    struct way_back way = {json_array(), json_array(), json_array(), json_array(), false};
    json_t *installed = dpkg_list(context, err);
    if (installed)
        plan_way_back(&way, context, entry, installed);
    int rc = installed ? go_back(context, entry, &way, err) : -1;
    json_decref(installed);
    json_decref(way.unpack);
    json_decref(way.remove);
    json_decref(way.purge);
    json_decref(way.configure);
    return fd_close_after(lock, rc < 0 ? error_prefix(err, "cannot put the packages back") : 0);
}

/* What failed may have been the trigger of a package that the fix did not change, such as the one
 * that builds the initramfs. */
static json_t *list_unconfigured(json_t *entry, json_t *installed)
{
    json_t *ids = json_array(), *package;
    const char *key;
    json_object_foreach(installed, key, package) {
        json_t *change = json_object_get(json_object_get(entry, "packages"), key);
        bool is_due = change
                          ? json_get_text(change, "before") && !json_get_flag(change, "unfinished")
                          : json_get_flag(entry, PUT_OFF) && dpkg_is_unpacked_whole(package);
        if (is_due && dpkg_is_unfinished(package))
            TOOL_ADD(ids, json_get_text(package, "id"));
    }
    return ids;
}

/* The lock is taken only if there is work, so that its next holder cannot fail an undo that is
 * done. */
int deb_undo_finish(struct fix_context *context, json_t *entry, struct error *err)
{
    json_t *installed = dpkg_list(context, err);
    json_t *ids = installed ? list_unconfigured(entry, installed) : NULL;
    int rc = ids ? 0 : -1;
    if (json_array_size(ids) > 0) {
        int lock = dpkg_lock(context, err);
        rc = lock < 0 ? -1 : fd_close_after(lock, run_dpkg(context, "--configure", ids, err));
    }
    json_decref(ids);
    json_decref(installed);
    return rc < 0 ? error_prefix(err, "cannot put the packages back") : 0;
}
