/* A rehearsed upgrade is not enough to go by. It is silent about what it keeps back, and names only
 * the newest version's suite, so that a later update would hide a security fix. So every version of
 * every package is looked at, and the rehearsal only tells what apt is willing to install. */
#include "probes/package/apt_pending.h"

#include <string.h>

#include "checks/values/version.h"
#include "probes/package/apt_plan.h"
#include "probes/package/apt_tool.h"
#include "probes/package/dpkg_tool.h"

static int compare(const char *a, const char *b)
{
    return version_compare(VERSION_DPKG, a, b, VERSION_WHOLE);
}

/* Debian has the label "Debian-Security", and Ubuntu suites such as "noble-security". */
static bool is_security(json_t *release)
{
    return json_is_string(release) && strcasestr(json_string_value(release), "security");
}

static bool comes_from_security(json_t *offer, json_t *lists)
{
    size_t i;
    json_t *place;
    json_array_foreach(json_object_get(offer, "places"), i, place) {
        if (is_security(json_object_get(lists, json_string_value(place))))
            return true;
    }
    return false;
}

/* The newest offer that counts, among those after the installed version and up to the candidate,
 * which the host's pins have chosen. They come newest first. */
static json_t *find_update(json_t *policy, const char *installed, json_t *lists, bool only_security)
{
    const char *candidate = json_get_text_or(policy, "candidate", installed);
    size_t i;
    json_t *offer;
    json_array_foreach(json_object_get(policy, "offers"), i, offer) {
        const char *version = json_get_text(offer, "version");
        if (compare(version, installed) > 0 && compare(version, candidate) <= 0 &&
            json_get_int(offer, "priority", 0) >= 0 &&
            (!only_security || comes_from_security(offer, lists)))
            return offer;
    }
    return NULL;
}

/* {KEY: offer}. */
static json_t *find_updates(json_t *installed, json_t *policies, json_t *lists, bool only_security)
{
    json_t *updates = json_object(), *policy;
    const char *key;
    json_object_foreach(policies, key, policy) {
        const char *version = dpkg_version(json_object_get(installed, key));
        json_t *offer = version ? find_update(policy, version, lists, only_security) : NULL;
        if (offer)
            json_object_set(updates, key, offer);
    }
    return updates;
}

/* Among broken packages apt rehearses nothing. The fix mends those first, so none is kept back. */
static int sort_updates(struct fix_context *context, json_t *installed, json_t *policies,
                        json_t *updates, struct pending *pending, struct error *err)
{
    json_t *willing = json_object(), *offer;
    int status = json_object_size(updates) ? apt_rehearse_upgrade(context, willing, err) : 0;
    const char *key;
    json_object_foreach(updates, key, offer) {
        const char *version = json_get_text(offer, "version");
        bool kept_back =
            status == 0 && !json_get_text(willing, key) &&
            text_equal(version, json_get_text(json_object_get(policies, key), "candidate"));
        if (kept_back && json_get_flag(offer, "phased") && !pending->only_security)
            continue; /* It is not yet this host's turn. */
        bool held = kept_back || dpkg_is_held(json_object_get(installed, key));
        json_put_text(held ? pending->held : pending->ready, key, version);
    }
    json_decref(willing);
    return status < 0 ? -1 : 0;
}

static void note_lacks(json_t *lists, struct pending *pending)
{
    const char *place;
    json_t *release;
    pending->lacks_lists = json_object_size(lists) == 0;
    pending->lacks_security = true;
    json_object_foreach(lists, place, release)
        pending->lacks_security &= !is_security(release);
}

/* Returns the keys of those that are installed at all. */
static json_t *note_unfinished(json_t *installed, struct pending *pending)
{
    json_t *keys = json_array(), *package;
    const char *key;
    json_object_foreach(installed, key, package) {
        if (dpkg_is_unfinished(package))
            json_put_flag(pending->unfinished, key, true);
        if (dpkg_version(package))
            json_array_append_new(keys, json_text(key));
    }
    return keys;
}

int apt_find_pending(struct fix_context *context, struct pending *pending, struct error *err)
{
    json_t *installed = dpkg_list(context, err), *keys = note_unfinished(installed, pending);
    json_t *lists = installed ? apt_lists(context, err) : NULL;
    json_t *policies = lists ? apt_policies(context, keys, err) : NULL;
    json_t *updates = find_updates(installed, policies, lists, pending->only_security);
    int rc = policies ? sort_updates(context, installed, policies, updates, pending, err) : -1;
    note_lacks(lists, pending);
    json_decref(updates);
    json_decref(policies);
    json_decref(lists);
    json_decref(keys);
    json_decref(installed);
    return rc;
}
