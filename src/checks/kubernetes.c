/* The kinds `kubernetes` and `kube-rootca`. Both have the input {"kubeconfig"} or {"url"}.
 *
 * `kubernetes` adds "ca" and "credentials" to a URL. Its facts:
 *   server    the API server's version
 *   kubelets  {VERSION: {"count", "nodes"}}, where "nodes" names the first few
 *
 * `kube-rootca` adds "root", since only the probe can test a signature. Its facts are those of
 * chain.h, with that root alone trusted.
 *
 * With neither input, both go through a StarlingX subcloud's own API, and have other facts:
 *   cluster, state   the version that it runs or is moving to, and "active" once all hosts do
 *   upgrade          the state of an upgrade, if one is open
 *   validity         of the root CA, by the subcloud's alarms: "good", "expiring" or "expired"
 *   id, root_id      if `root` is given: StarlingX's ids of the cluster's root and of that one */
#include "checks/kubernetes.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "checks/chain.h"
#include "checks/judge.h"
#include "checks/kinds.h"
#include "checks/validate.h"

static const char *without_v(const char *version)
{
    return version + (version[0] == 'v');
}

static int check_version(const char *version, struct error *err)
{
    const char *major = without_v(version), *dot = major + strspn(major, "0123456789");
    if (dot > major && dot[0] == '.' && isdigit((unsigned char)dot[1]))
        return 0;
    error_invalid(err, "\"%.64s\" is not a version of Kubernetes, such as v1.34.3 or v1.34",
                  version);
    return error_within(err, "version");
}

/* Until the spec is `bound`, text with a variable passes. */
static const char *testable(json_t *spec, const char *key, bool bound)
{
    const char *text = json_get_text(spec, key);
    return text && (bound || !text_has_variable(text)) ? text : NULL;
}

static int check_values(json_t *spec, bool bound, struct error *err)
{
    const char *path = testable(spec, "kubeconfig", bound), *url = testable(spec, "url", bound);
    const char *version = testable(spec, "version", bound);
    if (path && path_check(path, err) < 0)
        return error_within(err, "kubeconfig");
    if (url && url_check(url, err) < 0)
        return error_within(err, "url");
    return version ? check_version(version, err) : 0;
}

static bool is_through_subcloud_api(json_t *spec)
{
    return !json_object_get(spec, "kubeconfig") && !json_object_get(spec, "url");
}

static unsigned places_of(json_t *spec)
{
    return is_through_subcloud_api(spec) ? CHECK_THROUGH_API | CHECK_FIXED_THROUGH_API
                                         : CHECK_ON_AGENT | CHECK_ON_CONTROLLER;
}

static int validate(json_t *spec, struct error *err)
{
    static const char *const direct[] = {"url", "ca", "credentials"};
    static const char *const not_for_subcloud_api[] = {"ca", "credentials", "warn_before", "fix",
                                                       "phases"};
    bool has_kubeconfig = json_object_get(spec, "kubeconfig") != NULL;
    for (size_t i = 0; is_through_subcloud_api(spec) && i < ARRAY_LEN(not_for_subcloud_api); i++) {
        if (json_object_get(spec, not_for_subcloud_api[i]))
            return error_invalid(
                err,
                "say where the API server is, with \"kubeconfig\" or \"url\"; "
                "without them the check is for StarlingX subclouds, and takes no \"%s\"",
                not_for_subcloud_api[i]);
    }
    for (size_t i = 0; has_kubeconfig && i < ARRAY_LEN(direct); i++) {
        if (json_object_get(spec, direct[i]))
            return refuse_key_pair("kubeconfig", direct[i], err);
    }
    return check_values(spec, false, err);
}

static int validate_root(json_t *spec, struct error *err)
{
    if (!is_through_subcloud_api(spec) && !json_object_get(spec, "root"))
        return error_invalid(err, "the key \"root\" is missing");
    return validate(spec, err);
}

static int bind(json_t *spec, struct error *err)
{
    return check_values(spec, true, err);
}

bool kubernetes_version_matches(const char *seen, const char *wanted)
{
    if (!text_starts_with(without_v(seen), without_v(wanted)))
        return false;
    const char *rest = without_v(seen) + strlen(without_v(wanted));
    return !isdigit((unsigned char)*rest) && !strstr(rest, "-alpha") && !strstr(rest, "-beta") &&
           !strstr(rest, "-rc");
}

/* Append, for example, "a, b and 7 more run v1.33.1". */
static void add_laggards(struct buf *out, const char *version, json_t *group)
{
    int64_t count = json_get_int(group, "count", 0), named = 0;
    size_t i;
    json_t *node;
    buf_add_text(out, out->length ? "; " : "");
    json_array_foreach(json_object_get(group, "nodes"), i, node) {
        if (json_is_string(node))
            buf_printf(out, "%s%.63s", named++ ? ", " : "", json_string_value(node));
    }
    if (count > named)
        buf_printf(out, " and %s more", count_text((uint64_t)(count - named)).text);
    buf_printf(out, " %s %.40s", count == 1 ? "runs" : "run", version);
}

static void judge_subcloud_version(const char *wanted, json_t *facts, struct verdict *verdict)
{
    const char *seen = json_get_text(facts, "cluster"), *upgrade = json_get_text(facts, "upgrade");
    if (upgrade)
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "an upgrade to %s is open (%s)", seen, upgrade);
    else if (!text_equal(json_get_text(facts, "state"), "active"))
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "not every host runs %s", seen);
    else if (!kubernetes_version_matches(seen, wanted))
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "expected %s, but the cluster runs %s", wanted,
                     seen);
    else
        verdict_give(verdict, STATUS_IN_SYNC, "the cluster runs %s", seen);
    verdict_add_expected_seen(verdict, wanted, seen);
}

static void judge_versions(json_t *spec, json_t *facts, int64_t wall_ms, struct verdict *verdict)
{
    (void)wall_ms;
    const char *wanted = json_get_text(spec, "version"), *server = json_get_text(facts, "server");
    json_t *kubelets = json_object_get(facts, "kubelets"), *group;
    if (is_through_subcloud_api(spec) && json_get_text(facts, "cluster")) {
        judge_subcloud_version(wanted, facts, verdict);
        return;
    }
    if (!server || !json_is_object(kubelets)) {
        verdict_garbled(verdict);
        return;
    }
    struct buf lagging = {0}, seen = {0};
    buf_printf(&seen, "API server %.40s", server);
    if (!kubernetes_version_matches(server, wanted))
        buf_printf(&lagging, "the API server runs %.40s", server);
    uint64_t nodes = 0;
    const char *version;
    json_object_foreach(kubelets, version, group) {
        uint64_t count = (uint64_t)json_get_int(group, "count", 0);
        nodes += count;
        buf_printf(&seen, ", %s %.40s", count_of(count, "kubelet").text, version);
        if (!kubernetes_version_matches(version, wanted))
            add_laggards(&lagging, version, group);
    }
    if (lagging.length > 0)
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "expected %.40s, but %s", wanted, lagging.data);
    else
        verdict_give(verdict, STATUS_IN_SYNC, "the API server and %s run %.40s",
                     count_of(nodes, "kubelet").text, wanted);
    verdict_add_expected_seen(verdict, wanted, seen.data);
    buf_fini(&lagging);
    buf_fini(&seen);
}

static void judge_subcloud_root(json_t *facts, struct verdict *verdict)
{
    const char *id = json_get_text(facts, "id"), *root_id = json_get_text(facts, "root_id");
    const char *validity = json_get_text(facts, "validity");
    if (id && root_id)
        verdict_add_expected_seen(verdict, root_id, id);
    if (id && !text_equal(id, root_id))
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "the cluster has another root CA than expected");
    else if (!text_equal(validity, "good"))
        verdict_give(verdict, STATUS_OUT_OF_SYNC,
                     "the subcloud's alarms say that the root CA is %s", validity);
    else
        verdict_give(verdict, STATUS_IN_SYNC, "the root CA %shas no expiry alarm",
                     id ? "is the expected one, and " : "");
}

static void judge_root(json_t *spec, json_t *facts, int64_t wall_ms, struct verdict *verdict)
{
    if (is_through_subcloud_api(spec) && json_get_text(facts, "validity")) {
        judge_subcloud_root(facts, verdict);
        return;
    }
    int64_t warn_before_ms = json_get_duration_ms(spec, "warn_before", CHAIN_WARN_BEFORE_MS);
    json_t *end = json_object_get(facts, "dead_end");
    if (chain_judge(facts, warn_before_ms, wall_ms, verdict) || verdict->status == STATUS_UNKNOWN ||
        json_object_get(end, "flaw"))
        return;
    const char *issuer = json_get_text_or(end, "issuer", "unnamed");
    const char *another = json_get_flag(end, "namesake") ? "another " : "";
    verdict_give(verdict, STATUS_OUT_OF_SYNC,
                 "the API server's chain does not end at the expected root, but at %s\"%s\"",
                 another, issuer);
    snprintf(verdict->expected, sizeof(verdict->expected), "the given root");
    snprintf(verdict->seen, sizeof(verdict->seen), "%s\"%s\"", another, issuer);
}

static const struct field version_fields[] = {
    {.name = "kubeconfig", .flags = FIELD_INPUT},
    {.name = "url", .flags = FIELD_INPUT},
    CHAIN_CA_FIELD,
    {.name = "credentials", .flags = FIELD_INPUT, .max = NAME_LENGTH_MAX},
    {.name = "version", .flags = FIELD_REQUIRED, .max = NAME_LENGTH_MAX},
    {0},
};

/* Nodes come and go by themselves. */
static json_t *restorable_facts(json_t *spec, json_t *facts)
{
    (void)spec;
    return json_pack("{sO*}", "server", json_object_get(facts, "server"));
}

const struct check_kind kubernetes_kind = {
    .name = "kubernetes",
    .fields = version_fields,
    .places_of = places_of,
    .validate = validate,
    .bind = bind,
    .judge = judge_versions,
    .starlingx = &(const struct starlingx_traits){.updates_hosts = true},
    .restorable_facts = restorable_facts,
};

/* A handshake needs no `ca` or `credentials`. They are taken so that both kinds can share an
 * anchor in a fleet file. */
static const struct field root_fields[] = {
    {.name = "kubeconfig", .flags = FIELD_INPUT},
    {.name = "url", .flags = FIELD_INPUT},
    {.name = "ca", .flags = FIELD_VERBATIM, .max = CHAIN_PEM_BYTES_MAX},
    {.name = "credentials", .max = NAME_LENGTH_MAX},
    {.name = "root",
     .flags = FIELD_INPUT | FIELD_VERBATIM,
     .max = CHAIN_PEM_BYTES_MAX,
     .check = chain_check_pem},
    {.name = "warn_before", .type = FIELD_DURATION},
    {0},
};

const struct check_kind kube_rootca_kind = {
    .name = "kube-rootca",
    .fields = root_fields,
    .places_of = places_of,
    .validate = validate_root,
    .bind = bind,
    .judge = judge_root,
    .starlingx = &(const struct starlingx_traits){.updates_hosts = true, .makes_root = true},
    .restorable_facts = chain_restorable_facts,
};
