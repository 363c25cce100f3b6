#include "cli/fleet/yaml_search.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/text.h"
#include "sys/file.h"

struct search {
    yaml_find_visitor *visit;
    void *context;
    /* The way to the entry at hand, as places: the folders that are being read, and the links. */
    const char *folders[YAML_SEARCH_DEPTH_MAX];
    const char *links[YAML_SEARCH_DEPTH_MAX + 1];
    size_t folder_count, link_count;
    size_t entries;
    struct error *err;
};

static int search_folder(struct search *search, const char *path, const char *place);

static char *path_within(const char *folder, const char *name)
{
    return xasprintf("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
}

static bool has_yaml_name(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && (strcasecmp(dot, ".yaml") == 0 || strcasecmp(dot, ".yml") == 0);
}

static int report(struct search *search, const char *path, const char *place, const char *fault)
{
    search->links[search->link_count] = place;
    search->visit(search->context,
                  &(struct yaml_find){path, search->links, search->link_count + 1, fault});
    return 0;
}

/* Whether the folder at `place` is, or holds, one that is being read. */
static bool leads_back(const struct search *search, const char *place)
{
    char *inside = path_within(place, "");
    bool loops = false;
    for (size_t i = 0; !loops && i < search->folder_count; i++)
        loops =
            text_equal(search->folders[i], place) || text_starts_with(search->folders[i], inside);
    free(inside);
    return loops;
}

static int search_entry(struct search *search, const char *path, const char *place);

static int search_link(struct search *search, const char *path, const char *place)
{
    char *target = realpath(path, NULL);
    if (!target) {
        bool may_be_folder = !strchr(basename(path), '.');
        if (!may_be_folder && !has_yaml_name(path))
            return 0;
        return report(search, path, place, "it is a link that leads nowhere");
    }
    search->links[search->link_count++] = place;
    int rc = leads_back(search, target) ? 0 : search_entry(search, path, target);
    search->link_count--;
    free(target);
    return rc;
}

static int search_entry(struct search *search, const char *path, const char *place)
{
    struct stat status;
    if (lstat(place, &status) < 0)
        return report(search, path, place, strerror(errno));
    /* A link's target is no link, unless it has just been replaced. That must not fill `links`. */
    if (S_ISLNK(status.st_mode) && search->link_count < search->folder_count)
        return search_link(search, path, place);
    if (S_ISDIR(status.st_mode))
        return search_folder(search, path, place);
    if (!has_yaml_name(path))
        return 0;
    return report(search, path, place, S_ISREG(status.st_mode) ? NULL : "it is not a regular file");
}

static int search_name(struct search *search, const char *folder, const char *name)
{
    if (++search->entries > YAML_SEARCH_ENTRIES_MAX)
        return error_invalid(search->err, "%s: more than the limit of %s files and folders in all",
                             folder, count_text(YAML_SEARCH_ENTRIES_MAX).text);
    char *path = path_within(folder, name);
    char *place = path_within(search->folders[search->folder_count - 1], name);
    int rc = search_entry(search, path, place);
    free(place);
    free(path);
    return rc;
}

static int is_wanted(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && !file_name_is_backup(entry->d_name);
}

static int by_bytes(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static int search_folder(struct search *search, const char *path, const char *place)
{
    if (search->folder_count == YAML_SEARCH_DEPTH_MAX) {
        char fault[64];
        snprintf(fault, sizeof(fault), "it lies deeper than the limit of %d levels",
                 YAML_SEARCH_DEPTH_MAX);
        return report(search, path, place, fault);
    }
    struct dirent **entries;
    int count = scandir(place, &entries, is_wanted, by_bytes), rc = 0;
    if (count < 0)
        return report(search, path, place, strerror(errno));

    search->folders[search->folder_count++] = place;
    for (int i = 0; i < count; i++) {
        if (rc == 0)
            rc = search_name(search, path, entries[i]->d_name);
        free(entries[i]);
    }
    search->folder_count--;
    free(entries);
    return rc;
}

int yaml_search(const char *folder, yaml_find_visitor *visit, void *context, struct error *err)
{
    char *place = realpath(folder, NULL);
    if (!place)
        return error_from_errno(err, errno, "cannot open %s", folder);
    struct search search = {.visit = visit, .context = context, .err = err};
    int rc = search_folder(&search, folder, place);
    free(place);
    return rc;
}
