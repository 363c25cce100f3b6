#include "starlingx/services/repository.h"

#include <stdlib.h>
#include <string.h>

#include "checks/patch.h"

/* The requirements of all rows together, which are gone through on the loop. With more, the
 * operation fails. */
#define REQUIREMENTS_MAX 20000

static const char *version_of(json_t *row)
{
    return json_get_text_or(row, "sw_version", "");
}

/* The length of "24.09" in "24.09.1". */
static size_t release_length(const char *version)
{
    size_t major = strcspn(version, ".");
    return version[major] ? major + 1 + strcspn(version + major + 1, ".") : major;
}

bool usm_is_same_release(const char *version, const char *other)
{
    size_t length = release_length(version);
    return length == release_length(other) && strncmp(version, other, length) == 0;
}

bool usm_is_later(json_t *row, json_t *other)
{
    return !other || strverscmp(version_of(row), version_of(other)) > 0;
}

static bool state_is(json_t *row, const char *state)
{
    return text_equal(json_get_text(row, "state"), state);
}

bool usm_is_deployed(json_t *row)
{
    return state_is(row, "deployed") || state_is(row, "committed") ||
           state_is(row, "deployed-partial");
}

/* `unavailable` is what USM calls a release that the running image has replaced or absorbed. */
static bool is_in_image(json_t *row)
{
    return usm_is_deployed(row) || state_is(row, "unavailable");
}

static json_t *running_row(json_t *rows)
{
    json_t *highest = NULL, *row;
    const char *id;
    json_object_foreach(rows, id, row) {
        if (is_in_image(row) && *version_of(row) && usm_is_later(row, highest))
            highest = row;
    }
    return highest;
}

/* Takes over `rows`. */
static json_t *keep_rows(struct stx_op *op, json_t *rows, const char *state_key)
{
    json_put(op->notes, "rows", rows);
    size_t requirements = 0;
    const char *id;
    json_t *row;
    json_object_foreach(rows, id, row) {
        requirements += json_array_size(json_object_get(row, "requires"));
        if (!json_object_get(row, state_key) || strlen(id) > NAME_LENGTH_MAX ||
            strlen(version_of(row)) > NAME_LENGTH_MAX) {
            stx_op_fail_for_key(op, state_key);
            return NULL;
        }
    }
    if (json_object_size(rows) <= PATCHES_MAX && requirements <= REQUIREMENTS_MAX)
        return rows;
    stx_op_fail(op, "it has more than %d patches, or %d requirements among them", PATCHES_MAX,
                REQUIREMENTS_MAX);
    return NULL;
}

json_t *sw_patch_take_rows(struct stx_op *op)
{
    json_t *rows = json_object_get(op->reply, "pd");
    if (json_is_object(rows))
        return keep_rows(op, json_incref(rows), "patchstate");
    stx_op_fail_for_key(op, "pd");
    return NULL;
}

json_t *usm_take_rows(struct stx_op *op)
{
    json_t *rows = json_object(), *row;
    size_t i;
    json_array_foreach(op->reply, i, row)
        json_object_set(rows, json_get_text(row, "release_id"), row);
    bool has_ids = json_is_array(op->reply) && json_object_size(rows) == json_array_size(op->reply);
    if (has_ids && running_row(rows)) /* Without a release, no patch would seem to apply. */
        return keep_rows(op, rows, "state");
    json_decref(rows);
    stx_op_fail_for_key(op, has_ids ? "sw_version" : "release_id");
    return NULL;
}

/* Takes over `release`. */
static json_t *new_facts(const char *payload, json_t *release)
{
    return json_pack("{ss s[o] s{} s{}}", "payload", payload, "releases", release, "patches",
                     "stored");
}

static void note_installed(json_t *facts, const char *id)
{
    json_put(json_object_get(facts, "patches"), id, json_pack("{ss}", "state", "installed"));
}

/* Any state that is neither wholly in nor wholly out counts as partial, and is named. */
static void note_partial(json_t *facts, const char *id, json_t *row, const char *state_key)
{
    json_put(json_object_get(facts, "patches"), id,
             json_pack("{ss so*}", "state", "partial", "detail", fact_text(row, state_key)));
}

/* The id will be part of a path, so a patch with any other than a plain name is left alone. */
static void note_stored(json_t *facts, const char *id)
{
    struct error ignored;
    if (name_check("patch", id, &ignored) == 0)
        json_put(json_object_get(facts, "stored"), id, json_array());
}

static void note_dependents(json_t *facts, json_t *rows)
{
    json_t *stored = json_object_get(facts, "stored"), *row, *required;
    const char *id;
    size_t i;
    json_object_foreach(rows, id, row) {
        json_array_foreach(json_object_get(row, "requires"), i, required)
            json_array_append_new(json_object_get(stored, json_string_value(required)),
                                  json_text(id));
    }
}

static void note_sw_patch_row(json_t *facts, const char *id, json_t *row)
{
    const char *state = json_get_text(row, "patchstate");
    if (text_equal(state, "Available"))
        note_stored(facts, id);
    else if (text_equal(state, "Applied") || text_equal(state, "Committed"))
        note_installed(facts, id);
    else
        note_partial(facts, id, row, "patchstate");
    if (text_equal(state, "Applied"))
        json_put_flag(json_object_get(facts, "uncommitted"), id, true);
}

/* Patches for another release belong to a load that was imported for an upgrade. */
json_t *sw_patch_facts(json_t *rows, const char *release)
{
    json_t *facts = new_facts("ostree", json_text(release)), *unreleased = json_array(), *row;
    json_put(facts, "uncommitted", json_object());
    json_put(facts, "unreleased", unreleased);
    const char *id;
    json_object_foreach(rows, id, row) {
        if (text_equal(json_get_text_or(row, "sw_version", release), release))
            note_sw_patch_row(facts, id, row);
        if (!text_equal(json_get_text_or(row, "status", "REL"), "REL"))
            json_array_append_new(unreleased, json_text(id));
    }
    note_dependents(facts, rows);
    return facts;
}

/* An image is a release itself, or one that was built with patches in it. */
static bool is_image(json_t *row)
{
    const char *version = version_of(row), *number = version + release_length(version);
    return !*number || text_equal(number, ".0") || json_get_flag(row, "prepatched_iso") ||
           state_is(row, "unavailable");
}

static json_t *base_row(json_t *rows, const char *running)
{
    json_t *base = NULL, *row;
    const char *id;
    json_object_foreach(rows, id, row) {
        if (usm_is_same_release(version_of(row), running) && is_in_image(row) && is_image(row) &&
            usm_is_later(row, base))
            base = row;
    }
    return base;
}

static void note_usm_row(json_t *facts, const char *id, json_t *row)
{
    if (state_is(row, "available") || state_is(row, "upload-failed"))
        note_stored(facts, id);
    else if (state_is(row, "deployed") || state_is(row, "committed"))
        note_installed(facts, id);
    else if (!state_is(row, "uploading"))
        note_partial(facts, id, row, "state");
}

/* No patch is `uncommitted`, since USM's commit crashes in every release. */
json_t *usm_facts(json_t *rows)
{
    const char *running = version_of(running_row(rows)), *id;
    json_t *facts = new_facts("usm", json_stringn(running, release_length(running)));
    json_t *base = base_row(rows, running), *row;
    if (base)
        json_put(facts, "base",
                 json_pack("{so so}", "id", fact_text(base, "release_id"), "version",
                           fact_text(base, "sw_version")));
    json_object_foreach(rows, id, row) {
        if (usm_is_same_release(version_of(row), running) && !is_image(row) &&
            usm_is_later(row, base))
            note_usm_row(facts, id, row);
        /* A release stays in these states until its deployment is closed. */
        if (state_is(row, "deploying") || state_is(row, "removing"))
            json_put(facts, "deployment", fact_text(row, "release_id"));
    }
    note_dependents(facts, rows);
    return facts;
}
