#include "core/spec/fleet_file.h"

#include <stdlib.h>
#include <string.h>

#include "core/spec/check_spec.h"
#include "core/spec/group_spec.h"
#include "core/spec/policy_spec.h"
#include "core/spec/template.h"

const char *const section_names[] = {"checks", "groups", "subclouds", "policies", "vars", NULL};

/* Its hosts are records of their own, which read_hosts() sees to. */
static json_t *read_subcloud(json_t *written, struct error *err)
{
    if (!json_object_get(written, HOSTS_SECTION))
        return subcloud_spec_read(written, err);
    json_t *own = json_copy(written);
    json_object_del(own, HOSTS_SECTION);
    json_t *spec = subcloud_spec_read(own, err);
    json_decref(own);
    return spec;
}

/* Records are loaded in order of key, and a subcloud's checks are bound as it is loaded. So the
 * name of a variable's record must sort before "subcloud". */
static const struct {
    const char *noun, *record_name;
    size_t entries_max;
    json_t *(*read)(json_t *written, struct error *err);
} readers[SECTION_COUNT] = {
    [SECTION_CHECKS] = {"check", "check", CHECKS_MAX, check_spec_read},
    [SECTION_GROUPS] = {"group", "group", GROUPS_MAX, group_spec_read},
    [SECTION_SUBCLOUDS] = {"subcloud", "subcloud", SUBCLOUDS_MAX, read_subcloud},
    [SECTION_POLICIES] = {"policy", "policy", POLICIES_MAX, policy_spec_read},
    [SECTION_VARS] = {"variable", "fleet-var", VARS_MAX, var_spec_read},
};

const char *section_noun(enum section section)
{
    return readers[section].noun;
}

const char *section_record_name(enum section section)
{
    return readers[section].record_name;
}

int section_of_record(const char *key, const char **name)
{
    size_t length = strcspn(key, "/");
    for (int section = 0; key[length] && section < SECTION_COUNT; section++) {
        *name = key + length + 1;
        if (strlen(readers[section].record_name) == length &&
            text_starts_with(key, readers[section].record_name) && !strchr(*name, '/'))
            return section;
    }
    return -1;
}

int section_blame_entry(enum section section, const char *name, struct error *err)
{
    error_prefix(err, "%s %s", section_noun(section), name);
    error_within(err, name);
    return error_within(err, section_names[section]);
}

bool section_has_built_in(enum section section, const char *name)
{
    return section == SECTION_CHECKS ? check_built_in(name) != NULL
                                     : section == SECTION_GROUPS && text_equal(name, DEFAULT_GROUP);
}

size_t section_built_in_count(enum section section)
{
    size_t count = section == SECTION_GROUPS;
    for (size_t i = 0; section == SECTION_CHECKS && check_kinds[i]; i++)
        count += check_kinds[i]->built_in != NULL;
    return count;
}

int section_size_validate(enum section section, size_t count, struct error *err)
{
    if (count <= readers[section].entries_max + section_built_in_count(section))
        return 0;
    return error_invalid(err, "a fleet can have at most %s %s",
                         count_text(readers[section].entries_max).text, section_names[section]);
}

static json_t *read_entry(enum section section, const char *name, json_t *written,
                          struct error *err)
{
    if (name_check(readers[section].noun, name, err) < 0)
        return NULL;
    const struct check_kind *built_in = section == SECTION_CHECKS ? check_built_in(name) : NULL;
    if (built_in && !text_equal(json_get_text(written, "kind"), built_in->name)) {
        error_invalid(
            err,
            "the check %s is built in; to tune it give it `kind: %s`, or else choose another name",
            name, built_in->name);
        return NULL;
    }
    json_t *spec = readers[section].read(written, err);
    if (!spec)
        error_prefix(err, "%s %s", readers[section].noun, name);
    return spec;
}

/* Reads in the file's order, so that its first mistake is the one reported. */
static int read_section(struct index *entries, enum section section, json_t *written,
                        struct error *err)
{
    if (!json_is_object(written) && !json_is_null(written))
        return error_invalid(err, "%s must be a mapping from names to settings",
                             section_names[section]);
    if (section_size_validate(section, json_object_size(written), err) < 0)
        return -1;

    json_t *specs = json_object(), *value;
    int rc = 0;
    const char *name;
    json_object_foreach(written, name, value) {
        if (json_object_set_new(specs, name, read_entry(section, name, value, err)) < 0) {
            rc = error_within(err, name);
            break;
        }
    }
    entries_fill(entries, specs);
    json_decref(specs);
    return rc;
}

static int read_hosts_of(json_t *specs, json_t *written, struct error *err)
{
    if (!json_is_object(written) && !json_is_null(written))
        return error_invalid(err, "hosts must be a mapping from names to settings, such as "
                                  "{till-1: {labels: {role: till}}}");
    const char *name;
    json_t *host;
    json_object_foreach(written, name, host) {
        if (host_name_check(name, err) < 0 ||
            json_object_set_new(specs, name, host_spec_read(host, err)) < 0) {
            error_prefix(err, "host %s", name);
            return error_within(err, name);
        }
    }
    return 0;
}

static int read_hosts(struct fleet_file *file, json_t *subclouds, struct error *err)
{
    const char *name;
    json_t *subcloud;
    json_object_foreach(subclouds, name, subcloud) {
        json_t *written = json_object_get(subcloud, HOSTS_SECTION);
        if (!written)
            continue;
        json_put(file->hosts, name, json_object());
        if (read_hosts_of(json_object_get(file->hosts, name), written, err) < 0) {
            error_within(err, HOSTS_SECTION);
            return section_blame_entry(SECTION_SUBCLOUDS, name, err);
        }
    }
    return 0;
}

/* Takes over `sentence`, which may be NULL. */
static void warn_of_check(struct fleet_file *file, const char *name, char *sentence)
{
    if (sentence && json_array_size(file->warnings) < APPLY_WARNINGS_MAX) {
        char *warning = xasprintf("check %s: %s", name, sentence);
        json_array_append_new(file->warnings, json_text(warning));
        free(warning);
    }
    free(sentence);
}

static void warn_of_unexpanded(struct fleet_file *file, const struct entry *check)
{
    const char *name;
    json_t *text, *names = json_object();
    json_object_foreach(json_object_get(check->body, CHECK_TEMPLATES), name, text)
        warn_of_check(file, check->name, template_find_near_miss(name, json_string_value(text)));

    template_list_names("", json_get_text_or(check->body, CHECK_CONTENT, ""), names);
    if (json_object_size(names) > 0)
        warn_of_check(file, check->name,
                      xasprintf("`content` is literal, so ${%s} stays as it is; to have it expand, "
                                "move the text to a file and name that in `template`",
                                json_object_iter_key(json_object_iter(names))));
    json_decref(names);
}

static int read_sections(struct fleet_file *file, json_t *document, struct error *err)
{
    if (!json_is_object(document))
        return error_invalid(
            err, "a fleet file is a mapping with vars, groups, subclouds, checks or policies");
    const char *key;
    json_t *written;
    json_object_foreach(document, key, written) {
        int section = text_find(section_names, key);
        if (section < 0) {
            error_unknown_word(err, "key", key, section_names);
            return error_within(err, key);
        }
        file->sections[section].present = true;
        if (read_section(&file->sections[section].entries, (enum section)section, written, err) < 0)
            return error_within(err, key);
    }
    INDEX_FOREACH(const struct entry, check, &file->sections[SECTION_CHECKS].entries)
        warn_of_unexpanded(file, check);
    return read_hosts(file, json_object_get(document, section_names[SECTION_SUBCLOUDS]), err);
}

struct fleet_file *fleet_file_new(void)
{
    struct fleet_file *file = NEW(struct fleet_file);
    file->hosts = json_object();
    file->warnings = json_array();
    return file;
}

struct fleet_file *fleet_file_read(json_t *document, struct error *err)
{
    struct fleet_file *file = fleet_file_new();
    if (read_sections(file, document, err) < 0) {
        fleet_file_free(file);
        return NULL;
    }
    return file;
}

void fleet_file_free(struct fleet_file *file)
{
    if (!file)
        return;
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        entries_fini(&file->sections[i].entries);
        json_decref(file->sections[i].deleted);
    }
    json_decref(file->hosts);
    json_decref(file->warnings);
    free(file);
}

bool fleet_file_deletes(const struct fleet_file *file, bool prune, enum section section,
                        const char *name)
{
    if (file->reverts)
        return json_object_get(file->sections[section].deleted, name) != NULL;
    return prune && file->sections[section].present &&
           !index_find(&file->sections[section].entries, name);
}
