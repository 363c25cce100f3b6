#include "probes/package/dpkg.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "checks/package.h"

#define DPKG_UPDATES DPKG_FOLDER "/updates"

/* The fields that we read are far shorter. The rest of a longer line is skipped. */
#define LINE_BYTES_KEPT 256

struct paragraph {
    char package[LINE_BYTES_KEPT];
    char status[LINE_BYTES_KEPT];
    char version[LINE_BYTES_KEPT];
    char arch[LINE_BYTES_KEPT];
    char multi_arch[LINE_BYTES_KEPT];
};

struct dpkg_search {
    const struct root *root;
    /* For each package that is looked for, the status and version of each copy, by architecture. */
    json_t *packages;
    char native_arch[LINE_BYTES_KEPT];
};

static void read_field(const char *line, const char *label, char value[static LINE_BYTES_KEPT])
{
    if (strncasecmp(line, label, strlen(label)) != 0)
        return;
    size_t length = strlen(line) - strlen(label);
    const char *text = text_trim(line + strlen(label), &length);
    text_clean(value, LINE_BYTES_KEPT, text, length);
}

struct package_key {
    char text[LINE_BYTES_KEPT];
};

/* A name in lower case, without its architecture. */
static struct package_key key_of(const char *name)
{
    struct package_key key = {""};
    for (size_t i = 0; i < sizeof(key.text) - 1 && name[i] && name[i] != ':'; i++)
        key.text[i] = (char)tolower((unsigned char)name[i]);
    return key;
}

static void end_paragraph(struct dpkg_search *search, struct paragraph *paragraph, bool is_update)
{
    json_t *copies = json_object_get(search->packages, key_of(paragraph->package).text);

    /* Unless copies may coexist, a later entry replaces that of any architecture. */
    if (copies && is_update && !text_equal(paragraph->multi_arch, "same"))
        json_object_clear(copies);
    if (copies)
        json_put(copies, paragraph->arch,
                 json_pack("{ssss}", "version", paragraph->version, "status", paragraph->status));
    if (text_equal(paragraph->package, "dpkg"))
        memcpy(search->native_arch, paragraph->arch, sizeof(search->native_arch));
    *paragraph = (struct paragraph){0};
}

static int scan(struct dpkg_search *search, const char *path, bool is_update, struct error *err)
{
    FILE *file = root_read(search->root, path, err);
    if (!file)
        return -1;

    struct paragraph paragraph = {0};
    char line[2 * LINE_BYTES_KEPT];
    for (bool at_start = true; fgets(line, sizeof(line), file); at_start = strchr(line, '\n')) {
        if (!at_start)
            continue;
        if (line[strspn(line, "\r")] == '\n')
            end_paragraph(search, &paragraph, is_update);
        read_field(line, "Package:", paragraph.package);
        read_field(line, "Status:", paragraph.status);
        read_field(line, "Version:", paragraph.version);
        read_field(line, "Architecture:", paragraph.arch);
        read_field(line, "Multi-Arch:", paragraph.multi_arch);
    }
    int rc = ferror(file) ? error_from_errno(err, errno, "cannot read %s", path) : 0;
    end_paragraph(search, &paragraph, is_update);
    fclose(file);
    return rc;
}

static int is_update_file(const struct dirent *entry)
{
    return entry->d_name[strspn(entry->d_name, "0123456789")] == '\0';
}

/* What a running or interrupted dpkg has done is in numbered files, not yet in the status file. */
static int scan_updates(struct dpkg_search *search, struct error *err)
{
    int folder = root_find(search->root, DPKG_UPDATES, true);
    if (folder < 0)
        return 0;
    struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, is_update_file, alphasort);
    int rc = count < 0 ? error_from_errno(err, errno, "cannot list " DPKG_UPDATES) : 0;
    close(folder);

    for (int i = 0; i < count; i++) {
        char *path = xasprintf(DPKG_UPDATES "/%s", entries[i]->d_name);
        /* An entry that has just gone is in a new status file, whose watch prompts another look. */
        if (rc == 0 && scan(search, path, true, err) < 0 && err->kind != ERROR_NOT_FOUND)
            rc = -1;
        free(path);
        free(entries[i]);
    }
    free(entries);
    return rc;
}

/* As apt reads a name: a package for all architectures counts as one of the native one. */
static bool has_wanted_arch(const struct dpkg_search *search, const char *name, const char *arch)
{
    const char *colon = strchr(name, ':'), *wanted = colon ? colon + 1 : "any";
    bool wants_native = text_equal(wanted, "native") || text_equal(wanted, search->native_arch);
    bool is_native = text_equal(arch, "all") || text_equal(arch, search->native_arch);
    return text_equal(wanted, "any") || text_equal(wanted, arch) || (wants_native && is_native);
}

/* A status is a selection, a flag and a state: "install ok installed". */
static void add_copy(json_t *facts, const char *arch, const char *version, const char *status)
{
    const char *space = strrchr(status, ' '), *state = space ? space + 1 : status;
    /* These two are the states in which dpkg lets a package satisfy a dependency. */
    bool usable = text_equal(state, "installed") || text_equal(state, "triggers-pending");
    if (text_starts_with(status, "hold "))
        json_put_flag(facts, "held", true);

    if (text_equal(state, "not-installed"))
        return;
    if (usable && strstr(status, " reinstreq "))
        json_put_text(facts, "state", "reinstreq");
    else if (usable)
        json_array_append_new(json_object_get(facts, "installed"),
                              json_pack("{ssss}", "version", version, "arch", arch));
    else if (!package_is_half_done(facts))
        json_put_text(facts, "state", state);
}

static json_t *make_facts(const struct dpkg_search *search, const char *name)
{
    json_t *facts = json_pack("{sss[]}", "manager", "dpkg", "installed"), *copy;
    const char *arch;
    json_t *copies = json_object_get(search->packages, key_of(name).text);
    json_object_foreach(copies, arch, copy) {
        if (has_wanted_arch(search, name, arch))
            add_copy(facts, arch, json_get_text(copy, "version"), json_get_text(copy, "status"));
    }
    return facts;
}

json_t *dpkg_look_up(const struct root *root, const json_t *names, struct error *err)
{
    struct dpkg_search search = {.root = root, .packages = json_object()};
    for (size_t i = 0; i < json_array_size(names); i++)
        json_object_within(search.packages,
                           key_of(json_string_value(json_array_get(names, i))).text);
    bool read = scan(&search, DPKG_STATUS, false, err) == 0 && scan_updates(&search, err) == 0;

    json_t *found = read ? json_object() : NULL;
    for (size_t i = 0; found && i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        json_put(found, name, make_facts(&search, name));
    }
    json_decref(search.packages);
    return found;
}

json_t *dpkg_look(const struct root *root, const char *name, struct error *err)
{
    json_t *names = json_pack("[o]", json_text(name)), *found = dpkg_look_up(root, names, err);
    json_t *facts = json_incref(json_object_iter_value(json_object_iter(found)));
    json_decref(found);
    json_decref(names);
    return facts;
}

bool dpkg_was_interrupted(const struct root *root)
{
    int folder = root_find(root, DPKG_UPDATES, true);
    if (folder < 0)
        return false;
    struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, is_update_file, NULL);
    close(folder);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return count > 0;
}
