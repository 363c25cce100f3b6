#include "checks/patch_catalogue.h"

#include <string.h>

#define NO_PAYLOAD                                                                          \
    "no payload that any subcloud can install; if it is a StarlingX patch that an earlier " \
    "version of Muster stored, upload it again"

static bool state_is(json_t *item, const char *state)
{
    return text_equal(json_get_text(item, "state"), state);
}

bool patch_is_applied(json_t *item)
{
    return state_is(item, "Applied") || state_is(item, "Committed");
}

static bool payload_is(json_t *item, const char *payload)
{
    return text_equal(json_get_text(item, "payload"), payload);
}

static bool is_for_starlingx(json_t *item)
{
    return payload_is(item, "ostree") || payload_is(item, "usm");
}

bool patch_is_of_release(json_t *item, const char *release)
{
    const char *version = json_get_text_or(item, "sw_version", "");
    if (!release || !text_starts_with(version, release))
        return false;
    char next = version[strlen(release)];
    return next == '\0' || (next == '.' && is_for_starlingx(item));
}

/* USM's versions have three parts, as in 24.09.1, and those of the 22.12 patch service two. */
static bool is_for_usm(json_t *item)
{
    const char *version = json_get_text_or(item, "sw_version", "");
    return payload_is(item, "usm") ||
           (payload_is(item, "ostree") && strchr(version, '.') != strrchr(version, '.'));
}

/* A base release, such as acme-24.09.0, comes as an ISO and so is never in the catalogue. */
static bool names_base_release(json_t *item, const char *requirement)
{
    return is_for_usm(item) && text_equal(strrchr(requirement, '.'), ".0");
}

static const char *text_at(json_t *list, size_t i)
{
    const char *text = json_string_value(json_array_get(list, i));
    return text ? text : "";
}

/* The recursion ends, since no upload may close a circle of requirements. */
void patch_order(json_t *catalogue, const char *id, json_t *order)
{
    json_t *item = json_object_get(catalogue, id), *requires = json_object_get(item, "requires");
    if (!item || json_object_get(order, id))
        return;
    for (size_t i = 0; i < json_array_size(requires); i++)
        patch_order(catalogue, text_at(requires, i), order);
    json_object_set(order, id, item);
}

void patch_edit_init(struct patch_edit *edit, json_t *catalogue)
{
    *edit = (struct patch_edit){.catalogue = catalogue ? json_copy(catalogue) : json_object(),
                                .notes = json_array()};
}

void patch_edit_fini(struct patch_edit *edit)
{
    json_decref(edit->catalogue);
    json_decref(edit->notes);
    *edit = (struct patch_edit){0};
}

static void note(struct patch_edit *edit, const char *id, const char *what)
{
    json_array_append_new(edit->notes, json_sprintf("%s %s", id, what));
}

/* Put a copy of `item` under `id`, and return it for further changes. */
static json_t *restate(struct patch_edit *edit, const char *id, json_t *item, const char *state)
{
    json_t *copy = json_copy(item);
    json_put_text(copy, "state", state);
    json_put(edit->catalogue, id, copy);
    edit->changed = true;
    return copy;
}

/* Whether anything that `item` requires, however indirectly, is or requires `id`. */
static bool leads_back(json_t *catalogue, json_t *item, const char *id)
{
    json_t *requires = json_object_get(item, "requires"), *reached = json_object(), *other;
    for (size_t i = 0; i < json_array_size(requires); i++)
        patch_order(catalogue, text_at(requires, i), reached);
    bool found = json_list_has(requires, id);
    const char *name;
    json_object_foreach(reached, name, other)
        found |= json_list_has(json_object_get(other, "requires"), id);
    json_decref(reached);
    return found;
}

int patch_upload(struct patch_edit *edit, const char *id, json_t *item, struct error *err)
{
    json_t *known = json_object_get(edit->catalogue, id);
    if (name_check("patch", id, err) < 0)
        return -1;
    if (known && !json_equal(json_object_get(known, "content"), json_object_get(item, "content")))
        return error_as(err, ERROR_CONFLICT,
                        "the patch %s is already known, with other content; give this one a new "
                        "id, or delete that one first",
                        id);
    /* Earlier versions saw no payload in USM's patches. Such an item was never applied, so it can
     * simply be replaced. */
    if (known && (!payload_is(known, "none") || payload_is(item, "none"))) {
        note(edit, id, "is already uploaded");
        return 0;
    }
    if (!known && json_object_size(edit->catalogue) >= PATCHES_MAX)
        return error_as(err, ERROR_CONFLICT, "the catalogue is full, with %d patches", PATCHES_MAX);
    if (leads_back(edit->catalogue, item, id))
        return error_invalid(err, "the patch %s has a circular requirement: it leads back to it",
                             id);
    note(edit, id, known ? "was read again, and can now be applied" : "is now available");
    json_put_flag(restate(edit, id, item, "Available"), "dormant", true);
    return 0;
}

json_t *patch_find(json_t *catalogue, const char *id, struct error *err)
{
    json_t *item = json_object_get(catalogue, id);
    if (!item)
        error_as(err, ERROR_NOT_FOUND, "there is no patch \"%.100s\"; see `muster patch query`",
                 id);
    return item;
}

static int check_known(const struct patch_edit *edit, json_t *ids, struct error *err)
{
    if (json_array_size(ids) == 0)
        return error_invalid(err, "name at least one patch");
    for (size_t i = 0; i < json_array_size(ids); i++) {
        if (!patch_find(edit->catalogue, text_at(ids, i), err))
            return -1;
    }
    return 0;
}

/* Fail if no subcloud could install the patch together with all that it requires. */
static int check_payloads(json_t *catalogue, const char *id, struct error *err)
{
    json_t *item = json_object_get(catalogue, id);
    if (payload_is(item, "none"))
        return error_as(err, ERROR_CONFLICT, "%s has " NO_PAYLOAD, id);
    json_t *chain = json_object(), *other;
    patch_order(catalogue, id, chain);
    int rc = 0;
    const char *needed;
    json_object_foreach(chain, needed, other) {
        if (payload_is(other, "none"))
            rc = error_as(err, ERROR_CONFLICT, "%s requires %s, which has " NO_PAYLOAD, id, needed);
        else if (is_for_starlingx(other) != is_for_starlingx(item))
            rc = error_as(err, ERROR_CONFLICT,
                          "%s requires %s, whose payload is for another kind of subcloud", id,
                          needed);
    }
    json_decref(chain);
    return rc;
}

void patch_skip_unusable(struct patch_edit *edit, json_t *ids)
{
    json_t *usable = json_array(), *notes = json_array();
    for (size_t i = 0; i < json_array_size(ids); i++) {
        struct error why;
        if (check_payloads(edit->catalogue, text_at(ids, i), &why) == 0)
            json_array_append(usable, json_array_get(ids, i));
        else
            json_array_append_new(notes, json_sprintf("skipped: %s", why.text));
    }
    if (json_array_size(usable) > 0) {
        json_array_clear(ids);
        json_array_extend(ids, usable);
        json_array_extend(edit->notes, notes);
    }
    json_decref(usable);
    json_decref(notes);
}

static int check_requirements(const struct patch_edit *edit, json_t *ids, const char *id,
                              struct error *err)
{
    json_t *item = json_object_get(edit->catalogue, id);
    json_t *requires = json_object_get(item, "requires");
    for (size_t i = 0; i < json_array_size(requires); i++) {
        const char *needed = text_at(requires, i);
        json_t *other = json_object_get(edit->catalogue, needed);
        if (!other && names_base_release(item, needed))
            continue;
        if (!other)
            return error_as(err, ERROR_CONFLICT,
                            "%s requires %s, which is missing; upload it first", id, needed);
        if (!patch_is_applied(other) && !json_list_has(ids, needed))
            return error_as(err, ERROR_CONFLICT, "%s requires %s; apply that first, or with it", id,
                            needed);
    }
    return 0;
}

static int apply_one(struct patch_edit *edit, const char *id, const char *select, struct error *err)
{
    json_t *item = json_object_get(edit->catalogue, id);
    const char *before = json_get_text(item, "select");
    if (patch_is_applied(item) && text_equal(before, select)) {
        note(edit, id, "is already applied");
        return 0;
    }
    /* Hosts that a new selector leaves out would lose the patch. */
    bool permanent = state_is(item, "Committed") || json_get_flag(item, "unremovable");
    if (patch_is_applied(item) && select && permanent)
        return error_as(err, ERROR_CONFLICT,
                        "%s is %s, so its selector can only be dropped, to apply it everywhere", id,
                        state_is(item, "Committed") ? "committed" : "unremovable");
    item = restate(edit, id, item, state_is(item, "Committed") ? "Committed" : "Applied");
    json_object_del(item, "dormant");
    json_object_del(item, "select");
    if (select)
        json_put_text(item, "select", select);
    note(edit, id, select ? "is now applied for the selected hosts" : "is now applied");
    return 0;
}

int patch_apply(struct patch_edit *edit, json_t *ids, const char *select, struct error *err)
{
    if (check_known(edit, ids, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(ids); i++) {
        if (check_payloads(edit->catalogue, text_at(ids, i), err) < 0 ||
            check_requirements(edit, ids, text_at(ids, i), err) < 0 ||
            apply_one(edit, text_at(ids, i), select && *select ? select : NULL, err) < 0)
            return -1;
    }
    return 0;
}

static int check_removable(const struct patch_edit *edit, json_t *ids, const char *id,
                           bool even_unremovable, struct error *err)
{
    json_t *item = json_object_get(edit->catalogue, id), *other;
    if (state_is(item, "Committed"))
        return error_as(err, ERROR_CONFLICT, "%s is committed, so it cannot be removed", id);
    if (patch_is_applied(item) && json_get_flag(item, "unremovable") && !even_unremovable)
        return error_as(err, ERROR_CONFLICT, "%s is unremovable", id);
    const char *name;
    json_object_foreach(edit->catalogue, name, other) {
        if (patch_is_applied(other) && !json_list_has(ids, name) &&
            json_list_has(json_object_get(other, "requires"), id))
            return error_as(err, ERROR_CONFLICT,
                            "%s is required by %s; remove that first, or with it", id, name);
    }
    return 0;
}

int patch_remove(struct patch_edit *edit, json_t *ids, bool even_unremovable, struct error *err)
{
    if (check_known(edit, ids, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(ids); i++) {
        const char *id = text_at(ids, i);
        json_t *item = json_object_get(edit->catalogue, id);
        if (check_removable(edit, ids, id, even_unremovable, err) < 0)
            return -1;
        note(edit, id, patch_is_applied(item) ? "is now removed" : "is not applied");
        if (patch_is_applied(item))
            json_object_del(restate(edit, id, item, "Available"), "select");
    }
    return 0;
}

static int commit_one(struct patch_edit *edit, const char *id, json_t *item, bool partial,
                      struct error *err)
{
    const char *status = json_get_text_or(item, "status", "REL");
    if (state_is(item, "Committed")) {
        note(edit, id, "is already committed");
        return 0;
    }
    if (!patch_is_applied(item))
        return error_as(err, ERROR_CONFLICT, "%s is not applied, so it cannot be committed", id);
    if (!text_equal(status, "REL"))
        return error_as(err, ERROR_CONFLICT,
                        "%s has the status %.20s; only released (REL) patches can be committed", id,
                        status);
    if (partial)
        return error_as(err, ERROR_CONFLICT,
                        "%s is not yet on every host; see `muster patch query-hosts`", id);
    restate(edit, id, item, "Committed");
    note(edit, id, "is now committed");
    return 0;
}

int patch_commit(struct patch_edit *edit, json_t *ids, patch_is_partial *is_partial, void *context,
                 struct error *err)
{
    int rc = check_known(edit, ids, err);
    json_t *order = json_object(), *item;
    for (size_t i = 0; i < json_array_size(ids); i++)
        patch_order(edit->catalogue, text_at(ids, i), order);
    const char *id;
    json_object_foreach(order, id, item) {
        if (rc == 0)
            rc = commit_one(edit, id, item, is_partial(context, id), err);
    }
    json_decref(order);
    return rc;
}

int patch_delete(struct patch_edit *edit, json_t *ids, patch_is_partial *is_partial, void *context,
                 struct error *err)
{
    if (check_known(edit, ids, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(ids); i++) {
        const char *id = text_at(ids, i);
        json_t *item = json_object_get(edit->catalogue, id);
        if (!item)
            continue; /* Named twice. */
        if (patch_is_applied(item))
            return error_as(err, ERROR_CONFLICT, "%s is %s, so it cannot be deleted", id,
                            state_is(item, "Applied") ? "applied" : "committed");
        if (!json_get_flag(item, "dormant") && is_partial(context, id))
            return error_as(err, ERROR_CONFLICT,
                            "%s may still be on some hosts; roll out its removal first", id);
        note(edit, id, "is now deleted");
        json_object_del(edit->catalogue, id);
        edit->changed = true;
    }
    return 0;
}
