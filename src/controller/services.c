#include "controller/services.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/api.h"
#include "base/log.h"
#include "controller/addresses.h"
#include "controller/agents.h"
#include "controller/inquirer.h"
#include "controller/pulse_ports.h"
#include "controller/steward.h"
#include "patchfile/patch_file.h"
#include "starlingx/dc_dialect.h"
#include "sys/file.h"
#include "sys/net.h"
#include "sys/pool.h"

#define DOCUMENT_THREADS 2
#define FILES_RESERVED 1024    /* Kept from agents, for the API and the store. */
#define FILES_RESERVED_SHARE 4 /* But no more than one in so many. */
#define FILES_API_SHARE 4      /* Each of the API's sockets gets one in so many of those. */
#define FILES_PROBES_SHARE 6   /* The controller's own probes get one in so many of all files. */
#define FILES_PROBES_MAX 8192

struct services {
    const struct options *options;
    const struct data_folder *folder;
    struct vitals *vitals;
    struct authority *authority;
    struct service_ca *service_ca;
    struct addresses advertised;
    int api_fd, agent_fd, dcmanager_fd; /* -1 once handed over. */
    struct pool *documents, *patch_pool;
    struct patch_keys patch_keys;
    struct files *files;
    struct api *api;
    struct addresses api_names; /* Empty if it is plain HTTP. */
    struct agents *agents;
    struct steward *steward;
    struct pulse_keys *pulse_keys;
    struct pulse_ports *pulse_ports;
    struct inquirer *inquirer;
    struct actions early; /* For the inquirer, from while the core was starting. */
};

static int listen_for(const char *flag, const char *address, struct error *err)
{
    int fd = net_listen(address, err);
    return fd < 0 ? error_prefix(err, "%s", flag) : fd;
}

static int load_patch_keys(struct services *services, struct error *err)
{
    for (const char *const *path = services->options->patch_keys; *path; path++) {
        if (patch_keys_add(&services->patch_keys, *path, err) < 0)
            return error_prefix(err, "--patch-key");
    }
    return 0;
}

struct services *services_bind(const struct options *options, const struct data_folder *folder,
                               struct vitals *vitals, struct error *err)
{
    struct services *services = NEW(struct services);
    *services = (struct services){.options = options,
                                  .folder = folder,
                                  .vitals = vitals,
                                  .api_fd = -1,
                                  .agent_fd = -1,
                                  .dcmanager_fd = -1};
    if (load_patch_keys(services, err) == 0)
        services->api_fd = listen_for("--api-listen", options->api_listen, err);
    if (services->api_fd >= 0)
        services->agent_fd = listen_for("--agent-listen", options->agent_listen, err);
    if (services->agent_fd >= 0 && options->dcmanager_listen)
        services->dcmanager_fd = listen_for("--dcmanager-listen", options->dcmanager_listen, err);
    if (services->agent_fd < 0 || (options->dcmanager_listen && services->dcmanager_fd < 0)) {
        services_free(services);
        return NULL;
    }
    for (const char *const *address = options->advertise; *address; address++)
        addresses_add(&services->advertised, *address);
    if (services->advertised.count == 0)
        addresses_add_listening(&services->advertised, services->agent_fd, ADVERTISED_MAX);
    return services;
}

static int hand_over(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

static char *join_token_text(void *context, const char *secret)
{
    const struct services *services = context;
    return authority_join_token(services->authority, services->advertised.items, secret);
}

static json_t *ca_describe(void *context)
{
    const struct services *services = context;
    return steward_describe(services->steward);
}

static int ca_rotate(void *context, bool compromised, const char *user, struct error *err)
{
    const struct services *services = context;
    return steward_rotate(services->steward, compromised, user, err);
}

/* Every name that a client might put in the URL of the socket, which listens at `listen`. */
static void list_api_names(const struct services *services, const char *listen, int fd,
                           struct addresses *names)
{
    char own_name[HOST_NAME_MAX + 1] = "";
    struct error unfit;
    if (gethostname(own_name, HOST_NAME_MAX) == 0 && host_name_check(own_name, &unfit) == 0)
        addresses_add(names, own_name);
    addresses_add(names, "localhost");
    addresses_add_host_of(names, listen);
    for (const char *const *address = services->options->advertise; *address; address++)
        addresses_add_host_of(names, *address);

    struct addresses listening = {0};
    addresses_add_listening(&listening, fd, ADDRESSES_MAX - names->count);
    for (size_t i = 0; i < listening.count; i++)
        addresses_add_host_of(names, listening.items[i]);
    addresses_fini(&listening);
}

static int serve_port(struct services *services, const char *what, const struct dialect *dialect,
                      const char *listen, int *fd, struct error *err)
{
    char *address = net_local_address(*fd);
    char *certificate = NULL, *key = NULL;
    int rc = 0;
    if (!net_is_loopback(*fd)) {
        list_api_names(services, listen, *fd, &services->api_names);
        rc = authority_issue_server(services->authority, services->api_names.items, &certificate,
                                    &key, err);
    }
    if (rc == 0)
        rc = api_serve(services->api, dialect, hand_over(fd), certificate, key, err);
    if (rc == 0 && certificate)
        log_info("%s is at https://%s; its CA is %s", what, address, services->folder->ca);
    else if (rc == 0)
        log_info("%s is at http://%s", what, address);
    free(key);
    free(certificate);
    free(address);
    return rc;
}

static int renew_api(void *context, struct error *err)
{
    struct services *services = context;
    char *certificate = NULL, *key = NULL;
    if (services->api_names.count == 0)
        return 0;
    int rc = authority_issue_server(services->authority, services->api_names.items, &certificate,
                                    &key, err);
    if (rc == 0)
        rc = api_renew_certificate(services->api, certificate, key, err);
    free(key);
    free(certificate);
    return rc;
}

static int start_api(struct services *services, struct event_base *loop, struct core *core,
                     size_t connections_max, struct error *err)
{
    services->documents = pool_new(loop, DOCUMENT_THREADS, err);
    services->patch_pool = services->documents ? pool_new(loop, 1, err) : NULL;
    if (!services->patch_pool)
        return -1;
    services->api = api_new(&(struct api_config){
        .loop = loop,
        .core = core,
        .pool = services->documents,
        .patch_pool = services->patch_pool,
        .files = services->files->store,
        .patch_keys = &services->patch_keys,
        .vitals = services->vitals,
        .connections_max = connections_max,
        .service_ca = service_ca_pem(services->service_ca),
        .join_token_text = join_token_text,
        .ca_describe = ca_describe,
        .ca_rotate = ca_rotate,
        .context = services,
    });
    int local_fd = data_folder_listen(services->folder, err);
    if (local_fd < 0 || api_serve(services->api, &muster_dialect, local_fd, NULL, NULL, err) < 0)
        return -1;
    const struct options *options = services->options;
    if (options->dcmanager_listen &&
        serve_port(services, "the service for dcmanager", &dcmanager_dialect,
                   options->dcmanager_listen, &services->dcmanager_fd, err) < 0)
        return -1;
    return serve_port(services, "the API", &muster_dialect, options->api_listen, &services->api_fd,
                      err);
}

static size_t files_reserved(size_t files)
{
    size_t share = files / FILES_RESERVED_SHARE;
    return share < FILES_RESERVED ? share : FILES_RESERVED;
}

static size_t files_for_probes(size_t files)
{
    size_t share = files / FILES_PROBES_SHARE;
    return share < FILES_PROBES_MAX ? share : FILES_PROBES_MAX;
}

static void announce_agent_port(const struct services *services, size_t connections_max)
{
    char *address = net_local_address(services->agent_fd);
    struct buf advertised = {0};
    for (size_t i = 0; i < services->advertised.count; i++)
        buf_printf(&advertised, "%s%s", i ? ", " : "", services->advertised.items[i]);
    log_info("agents connect to %s; join tokens name %s", address, buf_text(&advertised));
    log_info("the open-file limit leaves room for %s", count_of(connections_max, "agent").text);
    buf_fini(&advertised);
    free(address);
}

int services_start(struct services *services, struct event_base *loop, struct core *core,
                   struct authority *authority, struct error *err)
{
    size_t files = open_files_raise_limit(), reserved = files_reserved(files);
    services->pulse_keys = pulse_keys_new(core);
    services->service_ca = service_ca_open(services->folder->path, err);
    if (!services->service_ca)
        return -1;
    services->files = files_open(services->folder->files, loop, core, err);
    if (!services->files)
        return -1;
    const struct agents_config config = {
        .loop = loop,
        .core = core,
        .authority = authority,
        .service_ca = services->service_ca,
        .files = services->files,
        .pulse_keys = services->pulse_keys,
        .connections_max = files - reserved - files_for_probes(files),
    };
    services->authority = authority;
    services->inquirer =
        inquirer_new(loop, core, services->files->store, files_for_probes(files), err);
    if (!services->inquirer || start_api(services, loop, core, reserved / FILES_API_SHARE, err) < 0)
        return -1;
    for (struct action action; actions_pop(&services->early, &action); action_fini(&action))
        inquirer_ask(services->inquirer, &action);
    announce_agent_port(services, config.connections_max);
    const struct pulse_ports_config ports = {.loop = loop,
                                             .fleet = &core->fleet,
                                             .keys = services->pulse_keys,
                                             .vitals = services->vitals};
    services->pulse_ports = pulse_ports_new(&ports, services->agent_fd, err);
    if (!services->pulse_ports)
        return -1;
    services->agents = agents_new(&config, hand_over(&services->agent_fd), err);
    if (!services->agents)
        return -1;
    services->steward = steward_new(&(struct steward_config){.loop = loop,
                                                             .core = core,
                                                             .authority = authority,
                                                             .agents = services->agents,
                                                             .renew_api = renew_api,
                                                             .context = services});
    return 0;
}

static void pass_on(struct services *services, const struct action *action)
{
    if (!services)
        return;
    if (action->link) {
        agents_act(services->agents, action);
    } else if (services->inquirer) {
        inquirer_ask(services->inquirer, action);
    } else {
        struct action kept = *action;
        kept.name = xstrdup(action->name);
        kept.text = xstrdup(action->text);
        kept.body = json_incref(action->body);
        actions_push(&services->early, kept);
    }
}

void services_act(struct services *services, const struct action *action)
{
    if (action->type != ACTION_PROBE || !services->service_ca) {
        pass_on(services, action);
        return;
    }
    struct action supplied = *action;
    supplied.body = service_ca_supply(services->service_ca, action->probe.kind, action->body);
    pass_on(services, &supplied);
    json_decref(supplied.body);
}

void services_read_pulses(struct services *services)
{
    if (services && services->pulse_ports)
        pulse_ports_serve(services->pulse_ports);
}

void services_notice_events(struct services *services)
{
    if (services && services->api)
        api_notice_events(services->api);
}

void services_stop(struct services *services)
{
    if (!services)
        return;
    if (services->api)
        api_stop(services->api);
    steward_stop(services->steward);
    agents_stop(services->agents);
    pulse_ports_free(services->pulse_ports);
    services->pulse_ports = NULL;
    inquirer_free(services->inquirer);
    services->inquirer = NULL;
}

void services_drain(struct services *services)
{
    if (!services)
        return;
    pool_free(services->documents);
    pool_free(services->patch_pool);
    services->documents = services->patch_pool = NULL;
    files_close(services->files);
    services->files = NULL;
}

void services_free(struct services *services)
{
    if (!services)
        return;
    actions_fini(&services->early);
    api_free(services->api);
    steward_free(services->steward);
    agents_free(services->agents);
    pulse_keys_free(services->pulse_keys);
    service_ca_free(services->service_ca);
    if (services->api_fd >= 0)
        close(services->api_fd);
    if (services->agent_fd >= 0)
        close(services->agent_fd);
    addresses_fini(&services->api_names);
    if (services->dcmanager_fd >= 0)
        close(services->dcmanager_fd);
    addresses_fini(&services->advertised);
    patch_keys_fini(&services->patch_keys);
    free(services);
}
