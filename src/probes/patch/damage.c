#include "probes/patch/damage.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "checks/package.h"
#include "checks/values/version.h"
#include "probes/package/dpkg.h"
#include "sys/clock.h"
#include "sys/file.h"

/* A file changed this recently could change again and keep its ctime, which may be coarse. */
#define STAMP_SETTLES_S 2
#define LAST_FILE_MS SECOND_MS /* No hash is begun this close to the deadline. */

struct damage_scan {
    const struct probe_context *context;
    json_t *known;  /* Hashes from earlier audits, by each file's inode, size and ctime. */
    json_t *in_use; /* The hashes that this audit has used, likewise. */
    json_t *owned;  /* The paths that a higher patch covers. */
    bool learned;
};

static int hash_file(struct damage_scan *scan, int place, const struct stat *status,
                     struct digest *digest, struct error *err)
{
    char stamp[128];
    snprintf(stamp, sizeof(stamp), "%ju %ju %jd %jd.%ld", (uintmax_t)status->st_dev,
             (uintmax_t)status->st_ino, (intmax_t)status->st_size, (intmax_t)status->st_ctim.tv_sec,
             status->st_ctim.tv_nsec);
    const char *known = json_get_text(scan->known, stamp);
    bool settled = time(NULL) - status->st_ctim.tv_sec > STAMP_SETTLES_S;
    if (known)
        snprintf(digest->hex, sizeof(digest->hex), "%s", known);
    else if (scan->learned && clock_mono_ms() + LAST_FILE_MS > scan->context->deadline_ms)
        return error_as(err, ERROR_UNAVAILABLE, "out of time; the next audit goes on from here");
    else if (file_digest(descriptor_path(place).text, digest, err) < 0)
        return -1;
    if (known || settled)
        json_put_text(scan->in_use, stamp, digest->hex);
    scan->learned |= !known && settled;
    return 0;
}

/* This and file_is_intact() return 1, 0, or -1 if they cannot tell. */
static int place_matches(struct damage_scan *scan, int place, json_t *wanted, struct error *err)
{
    const char *target = json_get_text(wanted, "target");
    if (target) {
        char seen[PATH_MAX + 1] = "";
        return readlinkat(place, "", seen, PATH_MAX) > 0 && text_equal(seen, target);
    }
    struct stat status;
    if (fstat(place, &status) < 0)
        return error_from_errno(err, errno, "cannot examine it");
    if (!S_ISREG(status.st_mode) || (status.st_mode & ALLPERMS) != json_get_int(wanted, "mode", -1))
        return 0;
    struct digest digest;
    if (hash_file(scan, place, &status, &digest, err) < 0)
        return -1;
    return text_equal(digest.hex, json_get_text(wanted, "sha256"));
}

static int file_is_intact(struct damage_scan *scan, const char *path, json_t *wanted,
                          struct error *err)
{
    int place = root_find(&scan->context->root, path, false);
    if (place < 0)
        return errno_is_missing() ? 0 : error_from_errno(err, errno, "cannot open %s", path);
    int rc = place_matches(scan, place, wanted, err);
    close(place);
    return rc < 0 ? error_prefix(err, "%s", path) : rc;
}

static int check_files(struct damage_scan *scan, json_t *files, char **detail, struct error *err)
{
    const char *path;
    json_t *wanted;
    json_object_foreach(files, path, wanted) {
        int intact =
            json_object_get(scan->owned, path) ? 1 : file_is_intact(scan, path, wanted, err);
        if (intact < 0)
            return -1;
        if (!intact && !*detail)
            *detail = xstrdup(path);
        json_put_flag(scan->owned, path, true);
    }
    return 0;
}

static int check_packages(const struct root *root, json_t *packages, char **detail,
                          struct error *err)
{
    if (*detail || json_object_size(packages) == 0)
        return 0;
    const char *name;
    json_t *names = json_array(), *least;
    json_object_foreach(packages, name, least)
        json_array_append_new(names, json_string(name));
    json_t *found = dpkg_look_up(root, names, err);
    json_decref(names);
    if (!found && err->kind != ERROR_NOT_FOUND)
        return -1;

    json_object_foreach(packages, name, least) {
        if (*detail)
            break;
        json_t *facts = json_object_get(found, name);
        const char *version =
            json_get_text(json_array_get(json_object_get(facts, "installed"), 0), "version");
        if (package_is_half_done(facts))
            *detail = xasprintf("package %s is only partly installed", name);
        else if (!version)
            *detail = xasprintf("package %s is missing", name);
        else if (version_compare(VERSION_DPKG, version, json_get_text_or(packages, name, ""),
                                 VERSION_WHOLE) < 0)
            *detail = xasprintf("package %s is back at %s", name, version);
    }
    json_decref(found);
    return 0;
}

/* The hashes only save work, so a failure to keep them does not fail the audit. */
static void keep_hashes(struct damage_scan *scan, const char *path, bool complete)
{
    if (!complete)
        json_object_update(scan->in_use, scan->known);
    struct error ignored;
    file_replace_json(path, scan->in_use, &ignored);
}

json_t *patch_find_damage(const struct probe_context *context, json_t *records, struct error *err)
{
    char *hashes = xasprintf("%s/patch-hashes.json", context->state);
    struct damage_scan scan = {context, json_load_file(hashes, 0, NULL), json_object(),
                               json_object(), false};
    json_t *damage = json_object(), *record;
    const char *id;
    json_object_foreach(records, id, record) {
        char *detail = NULL;
        if (check_files(&scan, json_object_get(record, "files"), &detail, err) < 0 ||
            check_packages(&context->root, json_object_get(record, "packages"), &detail, err) < 0)
            json_set_ref(&damage, NULL);
        else if (detail)
            json_put_text(damage, id, detail);
        free(detail);
        if (!damage)
            break;
    }
    if (scan.learned)
        keep_hashes(&scan, hashes, damage != NULL);
    json_decref(scan.known);
    json_decref(scan.in_use);
    json_decref(scan.owned);
    free(hashes);
    return damage;
}
