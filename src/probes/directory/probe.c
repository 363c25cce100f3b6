#include "probes/directory/probe.h"

#include <stdlib.h>
#include <unistd.h>

#include "checks/directory_tree.h"
#include "probes/directory/listing.h"
#include "probes/directory/place.h"
#include "probes/file/accounts.h"
#include "probes/file/probe.h"
#include "probes/fs/folder.h"
#include "sys/clock.h"

/* These keep the facts within one line to the agent and one message to the controller. Any source
 * fits, so a folder that does not has strays. Further owners are reported by number alone. */
#define FACTS_ENTRIES_MAX (2 * (size_t)TREE_ENTRIES_MAX)
#define FACTS_BYTES_MAX (768 << 10)
#define FACTS_OWNERS_MAX 64

static void describe_owners(json_t *facts, const struct probe_context *context)
{
    json_t *owners = json_object(), *entry;
    const char *name;
    json_object_foreach(json_object_get(facts, "entries"), name, entry) {
        struct phrase ids = tree_owner_key(entry);
        if (json_object_get(owners, ids.text) || json_object_size(owners) == FACTS_OWNERS_MAX)
            continue;
        json_t *owner = json_object();
        accounts_describe(owner, context, (uid_t)json_get_int(entry, "uid", 0),
                          (gid_t)json_get_int(entry, "gid", 0));
        json_put(owners, ids.text, owner);
    }
    json_put(facts, "owners", owners);
}

/* Hashing stops half way to the deadline, so that huge strays are still reported, and purged. */
static int describe_tree(json_t *facts, const struct probe_context *context, const char *path,
                         json_t *input, struct error *err)
{
    int64_t now_ms = clock_mono_ms();
    const struct listing_request request = {
        .names = json_object_get(input, "names"),
        .lists_strays = json_get_flag(input, "purge"),
        .entries_max = FACTS_ENTRIES_MAX,
        .bytes_max = FACTS_BYTES_MAX,
        .hash_until_ms = now_ms + (context->deadline_ms - now_ms) / 2,
    };
    const struct root direct = root_without_links(&context->root);
    if (listing_add(facts, &direct, path, &request, err) < 0)
        return -1;
    describe_owners(facts, context);
    /* Another look may get further, with no change at all. */
    if (json_get_flag(facts, "more") || clock_mono_ms() >= request.hash_until_ms)
        batch_note_unwatched(context->batch);
    return 0;
}

json_t *directory_look(const struct probe_context *context, json_t *input, struct error *err)
{
    char *path = directory_locate(context, input, err);
    json_t *facts = path ? file_look(context, input, err) : NULL;
    json_object_del(facts, "sha256");
    if (tree_entry_is(facts, "directory") && describe_tree(facts, context, path, input, err) < 0)
        json_set_ref(&facts, NULL);
    free(path);
    return facts;
}

struct folder_search {
    struct watch_list *watches;
    size_t entries, depth;
};

/* It looks no further than the probe will. */
static int watch_if_folder(void *context, int folder, const char *name)
{
    struct folder_search *search = context;
    struct folder_entry found;
    if (search->entries++ > FACTS_ENTRIES_MAX)
        return -1;
    if (folder_entry_open(&found, folder, name) < 0)
        return 0;
    if (S_ISDIR(found.status.st_mode) && !found.is_mount && search->depth < LISTING_DEPTH_MAX) {
        watch_list_add_folder(search->watches, found.place);
        search->depth++;
        folder_each(found.place, watch_if_folder, search);
        search->depth--;
    }
    close(found.place);
    return 0;
}

void directory_watch(json_t *input, struct watch_list *watches)
{
    const char *path = json_get_text_or(input, "path", "/"), *name;
    watch_list_add(watches, path);
    int folder = json_get_flag(input, "purge") ? root_open_folder(watches->root, path) : -1;
    if (folder >= 0) {
        watch_list_add_folder(watches, folder);
        folder_each(folder, watch_if_folder, &(struct folder_search){.watches = watches});
        close(folder);
    }
    json_t *value;
    json_object_foreach(json_object_get(input, "names"), name, value) {
        char *inner = xasprintf("%s/%s", path, name);
        watch_list_add(watches, inner);
        free(inner);
    }
}
