#include "core/spec/fleet_file.h"

#include <stdlib.h>
#include <string.h>

#include "core/spec/check_spec.h"
#include "core/spec/group_spec.h"
#include "core/spec/policy_spec.h"

const char *const section_names[] = {"checks", "groups", "subclouds", "policies", NULL};

static const struct {
    const char *noun;
    size_t entries_max;
    json_t *(*read)(json_t *written, struct error *err);
} readers[SECTION_COUNT] = {
    [SECTION_CHECKS] = {"check", CHECKS_MAX, check_spec_read},
    [SECTION_GROUPS] = {"group", GROUPS_MAX, group_spec_read},
    [SECTION_SUBCLOUDS] = {"subcloud", SUBCLOUDS_MAX, subcloud_spec_read},
    [SECTION_POLICIES] = {"policy", POLICIES_MAX, policy_spec_read},
};

const char *section_noun(enum section section)
{
    return readers[section].noun;
}

bool section_has_built_in(enum section section, const char *name)
{
    return section == SECTION_CHECKS ? check_built_in(name) != NULL
                                     : section == SECTION_GROUPS && text_equal(name, DEFAULT_GROUP);
}

static size_t built_in_count(enum section section)
{
    size_t count = section == SECTION_GROUPS;
    for (size_t i = 0; section == SECTION_CHECKS && check_kinds[i]; i++)
        count += check_kinds[i]->built_in != NULL;
    return count;
}

int section_size_validate(enum section section, size_t count, struct error *err)
{
    if (count <= readers[section].entries_max + built_in_count(section))
        return 0;
    return error_invalid(err, "a fleet can have at most %s %s",
                         count_text(readers[section].entries_max).text, section_names[section]);
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct entry *const *)a)->name, (*(struct entry *const *)b)->name);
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

/* Reads in the file's order, so that its first mistake is the one reported, and sorts once. */
static int read_section(struct index *entries, enum section section, json_t *written,
                        struct error *err)
{
    if (!json_is_object(written) && !json_is_null(written))
        return error_invalid(err, "%s must be a mapping from names to settings",
                             section_names[section]);
    if (section_size_validate(section, json_object_size(written), err) < 0)
        return -1;

    struct entry **read = xcalloc(json_object_size(written), sizeof(struct entry *));
    size_t count = 0;
    int rc = 0;
    const char *name;
    json_t *value;
    json_object_foreach(written, name, value) {
        json_t *spec = read_entry(section, name, value, err);
        if (!spec) {
            rc = error_within(err, name);
            break;
        }
        read[count++] = entry_new(name, spec);
    }
    qsort(read, count, sizeof(struct entry *), by_name);
    for (size_t i = 0; i < count; i++)
        index_add(entries, read[i]);
    free(read);
    return rc;
}

static int read_sections(struct fleet_file *file, json_t *document, struct error *err)
{
    if (!json_is_object(document))
        return error_invalid(
            err, "a fleet file is a mapping with groups, subclouds, checks or policies");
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
    return 0;
}

struct fleet_file *fleet_file_read(json_t *document, struct error *err)
{
    struct fleet_file *file = NEW(struct fleet_file);
    if (read_sections(file, document, err) < 0) {
        fleet_file_free(file);
        return NULL;
    }
    return file;
}

void fleet_file_free(struct fleet_file *file)
{
    for (size_t i = 0; file && i < SECTION_COUNT; i++)
        entries_fini(&file->sections[i].entries);
    free(file);
}
