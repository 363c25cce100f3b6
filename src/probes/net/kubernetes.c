#include "probes/net/kubernetes.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/json_foreign.h"
#include "probes/net/chain.h"
#include "probes/net/kubeconfig.h"
#include "probes/net/trust.h"
#include "sys/net.h"

#define NODES_ROUTE "/api/v1/nodes?limit=100"

/* One page of nodes is in memory at a time, and a server must not be able to page for ever. Beyond
 * any of these three the probe fails. */
#define PAGE_BYTES_MAX ((size_t)8 << 20)
#define PAGES_MAX 200
#define CONTINUE_BYTES_MAX 4096

/* These keep the facts small in a large cluster. Further versions are counted together, and are out
 * of sync. Further nodes of a version are counted but not named. Longer texts are cut. */
#define VERSIONS_MAX 16
#define VERSION_BYTES_MAX 40
#define NAMED_NODES_MAX 5
#define NODE_NAME_BYTES_MAX 64

#define HTTP_OK 200
#define HTTP_FORBIDDEN 403

struct kube_state {
    struct kube_cluster cluster;
    struct login login;
    struct buf route; /* What to ask for next; empty after the last page. */
    size_t pages;
    char *address; /* For the handshake. */
};

static void release(void *argument)
{
    struct kube_state *state = argument;
    kube_cluster_fini(&state->cluster);
    login_fini(&state->login);
    buf_fini(&state->route);
    free(state->address);
}

void kubeconfig_watch(json_t *input, struct watch_list *watches)
{
    if (json_get_text(input, "kubeconfig"))
        watch_list_add(watches, json_get_text(input, "kubeconfig"));
}

static int find_cluster(struct probe_run *run, struct login *login, struct error *err)
{
    struct kube_state *state = run->state;
    const char *path = json_get_text(run->input, "kubeconfig");
    if (path)
        return kubeconfig_read(run->root, path, &state->cluster, login, err);
    state->cluster.url = xstrdup(json_get_text_or(run->input, "url", ""));
    return login ? login_read_secret(login, run->input, err) : 0;
}

static void prepare_with(struct probe_run *run, probe_run_work *work, probe_run_step *next)
{
    if (json_get_text(run->input, "kubeconfig"))
        probe_run_read_files(run, work, next);
    else
        probe_run_offload(run, work, next);
}

static void note_kubelet(json_t *kubelets, json_t *node)
{
    json_t *info = json_object_get(json_object_get(node, "status"), "nodeInfo");
    const char *reported = json_get_text_or(info, "kubeletVersion", "");
    const char *called = json_get_text_or(json_object_get(node, "metadata"), "name", "unnamed");
    char version[VERSION_BYTES_MAX], name[NODE_NAME_BYTES_MAX];
    text_clean(version, sizeof(version), reported, strlen(reported));
    text_clean(name, sizeof(name), called, strlen(called));

    const char *key = *version ? version : "an unknown version";
    if (!json_object_get(kubelets, key) && json_object_size(kubelets) >= VERSIONS_MAX)
        key = "other versions";
    if (!json_object_get(kubelets, key))
        json_put(kubelets, key, json_pack("{s[]}", "nodes"));
    json_t *group = json_object_get(kubelets, key), *names = json_object_get(group, "nodes");
    json_put_int(group, "count", json_get_int(group, "count", 0) + 1);
    if (json_array_size(names) < NAMED_NODES_MAX)
        json_array_append_new(names, json_text(name));
}

static int take_nodes(struct probe_run *run, json_t *page, struct error *err)
{
    struct kube_state *state = run->state;
    json_t *items = json_object_get(page, "items"), *node;
    const char *next = json_get_text_or(json_object_get(page, "metadata"), "continue", "");
    if (!json_is_array(items) || strlen(next) > CONTINUE_BYTES_MAX)
        return error_set(err, "the API server's list of nodes makes no sense");
    if (*next && ++state->pages == PAGES_MAX)
        return error_set(err, "the list of nodes has more than %d pages", PAGES_MAX);
    size_t i;
    json_array_foreach(items, i, node)
        note_kubelet(json_object_get(run->facts, "kubelets"), node);

    buf_add_text(&state->route, *next ? NODES_ROUTE "&continue=" : "");
    for (const unsigned char *c = (const unsigned char *)next; *c; c++)
        buf_printf(&state->route, isalnum(*c) ? "%c" : "%%%02X", *c);
    return 0;
}

static int take_version(struct probe_run *run, json_t *reply, struct error *err)
{
    struct kube_state *state = run->state;
    const char *reported = json_get_text(reply, "gitVersion");
    if (!reported)
        return error_set(err, "/version gave no gitVersion; is this a Kubernetes API server?");
    char version[VERSION_BYTES_MAX];
    text_clean(version, sizeof(version), reported, strlen(reported));
    run->facts = json_pack("{so s{}}", "server", json_text(version), "kubelets");
    buf_add_text(&state->route, NODES_ROUTE);
    return 0;
}

static int read_reply(struct probe_run *run, struct error *err)
{
    struct kube_state *state = run->state;
    const struct http_response *response = &run->response;
    const char *action = run->facts ? "list nodes" : "get /version";
    if (login_check_status(&state->login, response->status, err) < 0)
        return -1;
    if (response->status / 100 == 3)
        return error_set(err,
                         "the server redirects (status %ld), and Muster follows no redirect; give "
                         "the URL that it leads to",
                         response->status);
    if (response->status == HTTP_FORBIDDEN)
        return error_set(err, "this user may not %s (status 403); give it a role that may", action);
    if (response->status != HTTP_OK)
        return error_set(err, "cannot %s: status %ld", action, response->status);

    size_t values_left = JSON_FOREIGN_VALUES_MAX;
    json_t *reply = json_foreign_parse(&response->body, &values_left, err);
    buf_fini(&run->response.body);
    if (!reply)
        return error_prefix(err, "cannot %s", action);
    buf_truncate(&state->route, 0);
    int rc = run->facts ? take_nodes(run, reply, err) : take_version(run, reply, err);
    json_decref(reply);
    return rc;
}

static void ask(struct probe_run *run);

static void answered(struct probe_run *run)
{
    probe_run_offload(run, read_reply, ask);
}

static void ask(struct probe_run *run)
{
    struct kube_state *state = run->state;
    if (state->route.length == 0) {
        probe_run_conclude(run);
        return;
    }
    const char *base = state->cluster.url;
    size_t length = strcspn(base, "?#");
    while (length > 0 && base[length - 1] == '/')
        length--;
    char *url = xasprintf("%.*s%s", (int)length, base, state->route.data);
    struct http_request request = {.url = url,
                                   .reply_bytes_max = PAGE_BYTES_MAX,
                                   .unverified = state->cluster.unverified,
                                   .server_name = state->cluster.server_name};
    login_apply(&state->login, &request);
    probe_run_fetch(run, request, answered);
    free(url);
}

static int prepare_versions(struct probe_run *run, struct error *err)
{
    struct kube_state *state = run->state;
    if (find_cluster(run, &state->login, err) < 0)
        return -1;
    buf_add_text(&state->route, "/version");
    run->trusted = state->cluster.ca ? trust_get(run->trust_cache, state->cluster.ca, err)
                                     : trust_get_named(run->trust_cache, run->input, "ca", err);
    return run->trusted ? 0 : -1;
}

static void start_versions(struct probe_run *run)
{
    prepare_with(run, prepare_versions, ask);
}

const struct network_probe kubernetes_probe = {
    .start = start_versions,
    .state_bytes = sizeof(struct kube_state),
    .release = release,
    .files = HTTP_CALL_FILES,
};

static int examine_chain(struct probe_run *run, struct error *err)
{
    (void)err;
    run->facts = chain_examine(run->served, run->trusted, NULL);
    return 0;
}

static void chain_served(struct probe_run *run)
{
    probe_run_offload(run, examine_chain, probe_run_conclude);
}

static void shake_hands(struct probe_run *run)
{
    const struct kube_state *state = run->state;
    probe_run_handshake(run, state->address, state->cluster.server_name, chain_served);
}

static int prepare_root(struct probe_run *run, struct error *err)
{
    struct kube_state *state = run->state;
    struct kube_cluster *cluster = &state->cluster;
    uint16_t port;
    if (find_cluster(run, NULL, err) < 0)
        return -1;
    state->address = http_url_address(cluster->url, err);
    if (!state->address ||
        (!cluster->server_name && net_split(state->address, &cluster->server_name, &port, err) < 0))
        return -1;
    run->trusted = trust_get(run->trust_cache, json_get_text_or(run->input, "root", ""), err);
    return run->trusted ? 0 : -1;
}

static void start_root(struct probe_run *run)
{
    prepare_with(run, prepare_root, shake_hands);
}

const struct network_probe kube_rootca_probe = {
    .start = start_root,
    .state_bytes = sizeof(struct kube_state),
    .release = release,
    .files = 1,
};
