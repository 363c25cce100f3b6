#include "probes/directory/listing.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "probes/file/probe.h"
#include "probes/fs/folder.h"
#include "probes/fs/hash.h"
#include "sys/clock.h"
#include "sys/file.h"

#define FULL 1 /* What a visit returns to end the listing. */

struct listing {
    const struct listing_request *request;
    json_t *entries;
    struct buf name; /* Of the entry in hand, within the folder. After a failure, of its cause. */
    size_t depth, bytes;
    size_t mounts; /* How many have been met. */
    bool more;
};

static int describe_content(const struct listing *listing, const struct folder_entry *found,
                            json_t *entry)
{
    const struct listing_request *request = listing->request;
    if (S_ISLNK(found->status.st_mode)) {
        char target[PATH_MAX] = "";
        if (readlinkat(found->place, "", target, sizeof(target) - 1) < 0)
            return -1;
        json_object_set_new(entry, "target", json_string(target));
        return 0;
    }
    bool is_hashed = S_ISREG(found->status.st_mode) && found->status.st_size <= HASHED_BYTES_MAX &&
                     (!request->names || json_object_get(request->names, listing->name.data)) &&
                     clock_mono_ms() < request->hash_until_ms;
    struct digest digest = {""};
    if (is_hashed && hash_found_file(found->place, &digest) < 0)
        return -1;
    if (digest.hex[0])
        json_put_text(entry, "sha256", digest.hex);
    return 0;
}

/* JSON cannot carry a name that is not UTF-8, so that goes under a likeness. */
static int keep_entry(struct listing *listing, json_t *entry)
{
    bool is_misnamed = !text_is_utf8(listing->name.data, listing->name.length);
    json_t *name = json_text(listing->name.data);
    char *key = xasprintf("%s%s", json_string_value(name), is_misnamed ? " (not UTF-8)" : "");
    if (is_misnamed)
        json_put_flag(entry, "is_misnamed", true);
    listing->bytes +=
        json_dumpb(name, NULL, 0, JSON_ENCODE_ANY) + json_dumpb(entry, NULL, 0, JSON_COMPACT);
    bool fits = json_object_size(listing->entries) < listing->request->entries_max &&
                listing->bytes <= listing->request->bytes_max;
    if (fits)
        json_object_set(listing->entries, key, entry);
    listing->more |= !fits;
    free(key);
    json_decref(name);
    return fits ? 0 : FULL;
}

static folder_visitor list_name;

static int list_folder(struct listing *listing, int folder, json_t *entry)
{
    if (listing->depth == LISTING_DEPTH_MAX) {
        listing->more = true;
        return 0;
    }
    size_t mounts_before = listing->mounts;
    listing->depth++;
    int rc = folder_each(folder, list_name, listing);
    listing->depth--;
    if (listing->mounts > mounts_before)
        json_put_flag(entry, "holds_mount", true);
    return rc;
}

static int list_entry(struct listing *listing, const struct folder_entry *found)
{
    json_t *entry = json_pack("{sI sI so*}", "uid", (json_int_t)found->status.st_uid, "gid",
                              (json_int_t)found->status.st_gid, "is_mount",
                              found->is_mount ? json_true() : NULL);
    file_describe_mode(entry, found->status.st_mode);
    listing->mounts += found->is_mount;
    int rc = describe_content(listing, found, entry) < 0 ? -1 : keep_entry(listing, entry);
    bool is_barred = found->is_mount && listing->request->lists_strays;
    if (rc == 0 && S_ISDIR(found->status.st_mode) && !is_barred)
        rc = list_folder(listing, found->place, entry);
    json_decref(entry);
    return rc;
}

static int list_name(void *context, int folder, const char *name)
{
    struct listing *listing = context;
    size_t length = listing->name.length;
    buf_printf(&listing->name, "%s%s", length ? "/" : "", name);
    int rc = 0;
    if (listing->request->lists_strays ||
        json_object_get(listing->request->names, listing->name.data)) {
        struct folder_entry found;
        if (folder_entry_open(&found, folder, name) == 0)
            rc = fd_close_after(found.place, list_entry(listing, &found));
        else if (errno != ENOENT) /* Else it has just been removed. */
            rc = -1;
    }
    if (rc >= 0)
        buf_truncate(&listing->name, length);
    return rc;
}

int listing_add(json_t *facts, const struct root *root, const char *path,
                const struct listing_request *request, struct error *err)
{
    struct listing listing = {.request = request, .entries = json_object()};
    json_put(facts, "entries", listing.entries);
    if (!request->lists_strays && json_object_size(request->names) == 0)
        return 0;
    int folder = root_find(root, path, true);
    int rc = folder < 0 ? -1 : fd_close_after(folder, folder_each(folder, list_name, &listing));
    if (rc < 0)
        error_from_errno(err, errno, "cannot read %.300s/%.300s", path, buf_text(&listing.name));
    if (listing.more)
        json_put_flag(facts, "more", true);
    buf_fini(&listing.name);
    return rc < 0 ? -1 : 0;
}
