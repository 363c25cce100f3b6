#include "probes/sysctl/stored.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "checks/check.h"
#include "checks/sysctl.h"
#include "probes/sysctl/running.h"
#include "sys/file.h"

#define LAST_FILE "/etc/sysctl.conf"

/* More files in one folder, or a larger file, are a probe error. */
#define FILES_MAX 4096
#define FILE_BYTES_MAX (1 << 20)

/* A batch keeps the text of each file up to this size, and reads larger ones for each probe. */
#define SHARED_FILE_BYTES_MAX 8192

/* A file hides those of its name in the later folders. */
static const char *const folders[] = {SYSCTL_OWN_FOLDER, "/run/sysctl.d", "/usr/local/lib/sysctl.d",
                                      "/usr/lib/sysctl.d", "/lib/sysctl.d"};

/* The search for one setting. A line that names it beats any pattern, whatever their order. */
struct search {
    const struct root *root;
    struct probe_batch *batch;
    char *path, *own_file;
    json_t *named, *matched; /* The last line of each sort so far. */
};

static int add_folder(const struct root *root, const char *folder, json_t *paths, struct error *err)
{
    json_t *names = root_list_folder(root, folder, FILES_MAX), *item;
    if (!names && errno == E2BIG)
        return error_set(err, "%s has more than %s", folder, count_of(FILES_MAX, "file").text);
    if (!names)
        return errno_is_missing() ? 0 : error_from_errno(err, errno, "cannot list %s", folder);
    size_t i;
    json_array_foreach(names, i, item) {
        const char *name = json_string_value(item);
        if (fnmatch("*.conf", name, FNM_PERIOD) == 0 && !json_object_get(paths, name))
            json_object_set_new(paths, name, json_sprintf("%s/%s", folder, name));
    }
    json_decref(names);
    return 0;
}

/* The paths of the files that count, by their names; or NULL. */
static json_t *find_files(const struct root *root, struct error *err)
{
    json_t *paths = json_object();
    for (size_t i = 0; paths && i < ARRAY_LEN(folders); i++) {
        if (add_folder(root, folders[i], paths, err) < 0)
            json_set_ref(&paths, NULL);
    }
    return paths;
}

/* Cuts the text short in place. */
static const char *trimmed(char *text)
{
    size_t length = strlen(text);
    text += text_trim(text, &length) - text;
    text[length] = '\0';
    return text;
}

/* A '-' before a name only hides errors. With no value, it keeps patterns off that setting. */
static void read_line(struct search *search, const char *file, bool is_late, char *line)
{
    char *value = line;
    const char *name = trimmed(strsep(&value, "="));
    if (strchr("#;", name[0]) || (!value && name[0] != '-'))
        return;
    char *written = sysctl_path(name + (name[0] == '-')), *tidy = path_tidy(written);
    const char *path = tidy + (tidy[0] == '/');
    bool names_it = text_equal(path, search->path);
    if (names_it || (value && fnmatch(path, search->path, FNM_PATHNAME) == 0)) {
        if (value && strlen(value) > SYSCTL_VALUE_BYTES_MAX)
            value[SYSCTL_VALUE_BYTES_MAX] = '\0';
        json_t *found =
            json_pack("{ss so}", "file", file, "value", json_text(value ? trimmed(value) : NULL));
        if (names_it && is_late)
            json_put_flag(found, "overrides", true);
        json_set_ref(names_it ? &search->named : &search->matched, found);
        json_decref(found);
    }
    free(tidy);
    free(written);
}

/* A link to /dev/null is the way to turn a file off, and a broken link is passed over. */
static bool is_turned_off(const struct root *root, const char *file)
{
    struct stat status;
    int found = root_find(root, file, true);
    if (found < 0)
        return errno_is_missing();
    return fd_close_after(found, fstat(found, &status)) == 0 && !S_ISREG(status.st_mode);
}

/* Returns the text, which need not be UTF-8; or NULL. */
static json_t *load_file(const struct root *root, const char *file, struct error *err)
{
    if (is_turned_off(root, file))
        return json_string("");
    FILE *stream = root_read(root, file, err);
    if (!stream)
        return NULL;
    struct buf text = {0};
    json_t *loaded = NULL;
    if (fd_read_all(fileno(stream), FILE_BYTES_MAX, &text, err) == 0)
        loaded = json_string_nocheck(buf_text(&text));
    else
        error_prefix(err, "%s", file);
    fclose(stream);
    buf_fini(&text);
    return loaded;
}

static int read_file(struct search *search, const char *file, bool is_late, struct error *err)
{
    json_t *loaded = json_incref(batch_find(search->batch, file));
    if (!loaded && !(loaded = load_file(search->root, file, err)))
        return -1;
    if (json_string_length(loaded) <= SHARED_FILE_BYTES_MAX)
        batch_share(search->batch, file, loaded);
    char *text = xstrdup(json_string_value(loaded));
    for (char *rest = text; rest;)
        read_line(search, file, is_late, strsep(&rest, "\r\n"));
    free(text);
    json_decref(loaded);
    return 0;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int read_folders(struct search *search, struct error *err)
{
    json_t *paths = json_incref(batch_find(search->batch, "sysctl files")), *path;
    if (!paths && !(paths = find_files(search->root, err)))
        return -1;
    batch_share(search->batch, "sysctl files", paths);
    const char **names = xcalloc(json_object_size(paths) + 1, sizeof(*names)), *name;
    size_t count = 0;
    json_object_foreach(paths, name, path)
        names[count++] = name;
    qsort(names, count, sizeof(*names), compare_names);

    const char *own_name = strrchr(search->own_file, '/') + 1;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < count; i++)
        rc = read_file(search, json_get_text(paths, names[i]), strcmp(names[i], own_name) > 0, err);
    free(names);
    json_decref(paths);
    return rc;
}

/* Add the line that counts by now, unless the list has it. Returns it, or NULL. */
static json_t *add_outcome(const struct search *search, json_t *stored)
{
    json_t *line = search->named ? search->named : search->matched;
    if (!json_get_text(line, "value") || line == json_array_get(stored, 0))
        return NULL;
    json_array_append(stored, line);
    return line;
}

static int read_all(struct search *search, json_t *stored, struct error *err)
{
    const struct root *root = search->root;
    if (read_folders(search, err) < 0)
        return -1;
    add_outcome(search, stored);
    if (read_file(search, LAST_FILE, true, err) < 0)
        return -1;
    json_t *last = add_outcome(search, stored);
    if (last && (root_has(root, "/usr/lib/systemd/systemd-sysctl") ||
                 root_has(root, "/lib/systemd/systemd-sysctl")))
        json_put_flag(last, "not_at_boot", true);
    else if (last && json_array_size(stored) > 1)
        json_array_remove(stored, 0); /* Nothing on this host stops short of the last file. */
    return 0;
}

json_t *sysctl_stored_read(const struct root *root, struct probe_batch *batch, const char *name,
                           struct error *err)
{
    struct search search = {
        .root = root, .batch = batch, .path = sysctl_path(name), .own_file = sysctl_own_file(name)};
    json_t *stored = json_array();
    if (read_all(&search, stored, err) < 0)
        json_set_ref(&stored, NULL);
    json_decref(search.named);
    json_decref(search.matched);
    free(search.own_file);
    free(search.path);
    return stored;
}

void sysctl_stored_watch(struct watch_list *watches)
{
    for (size_t i = 0; i < ARRAY_LEN(folders); i++) {
        watch_list_add(watches, folders[i]);
        int folder = root_open_folder(watches->root, folders[i]);
        if (folder >= 0) {
            watch_list_add_folder(watches, folder);
            close(folder);
        }
    }
    watch_list_add(watches, LAST_FILE);

    /* A file may be a link to some other folder. */
    struct error ignored;
    json_t *paths = find_files(watches->root, &ignored), *path;
    const char *name;
    json_object_foreach(paths, name, path)
        watch_list_add(watches, json_string_value(path));
    json_decref(paths);
}
