#include "controller/frontend.h"

#include <stdlib.h>

#include "api/api.h"
#include "base/log.h"
#include "controller/agents.h"
#include "controller/ca_rotation.h"
#include "controller/outbound/probe_scheduler.h"
#include "controller/pulses/pulse_ports.h"
#include "controller/setup/addresses.h"
#include "controller/storage/database.h"
#include "controller/storage/event_archive.h"
#include "controller/storage/snapshot.h"

#include "dcmanager/router.h"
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
    struct daemon *daemon;
    struct core *core;
    struct authority *authority;
    struct service_ca *service_ca;

    struct pool *documents, *patch_pool;

    struct files *files;
    struct event_archive *archive;
    struct api *api;

    struct agents *agents;
    struct steward *steward;
    struct pulse_keys *pulse_keys;
    struct pulse_ports *pulse_ports;
    struct inquirer *inquirer;
    struct actions early; /* For the inquirer, from while the core was starting. */
};

struct services *services_new(struct daemon *daemon, struct core *core)
{
    struct services *services = NEW(struct services);
    *services = (struct services){.daemon = daemon, .core = core};
    return services;
}

static char *join_token_text(void *context, const char *secret)
{
    const struct services *services = context;
    struct addresses addresses = {0};
    daemon_list_addresses(services->daemon, &addresses);
    char *token = authority_join_token(services->authority, addresses.items, secret);
    addresses_fini(&addresses);
    return token;
}

static json_t *ca_describe(void *context)
{
    const struct services *services = context;
    return steward_describe(services->steward);
}

static int ca_plan_rotation(void *context, bool compromised, struct change *change,
                            struct error *err)
{
    const struct services *services = context;
    return steward_plan_rotation(services->steward, compromised, change, err);
}

static struct backup_writer *backup_begin(void *context, struct error *err)
{
    const struct services *services = context;
    const struct daemon *daemon = services->daemon;
    return snapshot_take(daemon->options, daemon->folder, services->files->store, err);
}

static int read_archive(void *context, const struct event_range *range, struct event_page *page,
                        struct error *err)
{
    const struct services *services = context;
    return event_archive_read(services->archive, range, page, err);
}

static int serve_port(struct services *services, const char *what, const struct router *router,
                      const struct port *port, struct error *err)
{
    const struct daemon *daemon = services->daemon;
    char *address = net_local_address(port->fd);
    char *certificate = NULL, *key = NULL;
    int rc = 0;
    if (!net_is_loopback(port->fd))
        rc = authority_issue_server(services->authority, daemon->ports->api_names.items,
                                    &certificate, &key, err);
    int fd = rc == 0 ? port_copy(port, err) : -1;
    rc = fd < 0 ? -1 : api_serve(services->api, router, fd, certificate, key, err);
    if (rc == 0 && certificate)
        log_info("%s is at https://%s; its CA is %s", what, address, daemon->folder->ca);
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
    const struct addresses *names = &services->daemon->ports->api_names;
    char *certificate = NULL, *key = NULL;
    if (names->count == 0)
        return 0;
    int rc = authority_issue_server(services->authority, names->items, &certificate, &key, err);
    if (rc == 0)
        rc = api_renew_certificate(services->api, certificate, key, err);
    free(key);
    free(certificate);
    return rc;
}

static int start_api(struct services *services, size_t connections_max, struct error *err)
{
    struct event_base *loop = services->daemon->loop;
    services->documents = pool_new(loop, DOCUMENT_THREADS, err);
    services->patch_pool = services->documents ? pool_new(loop, 1, err) : NULL;
    services->archive =
        services->patch_pool ? event_archive_new(services->daemon, services->core, err) : NULL;
    if (!services->archive)
        return -1;
    services->api = api_new(&(struct api_config){
        .loop = loop,
        .core = services->core,
        .pool = services->documents,
        .patch_pool = services->patch_pool,
        .archive_pool = event_archive_pool(services->archive),
        .files = services->files->store,
        .patch_keys = &services->daemon->patch_keys,
        .stats = &services->daemon->stats,
        .connections_max = connections_max,
        .service_ca = service_ca_pem(services->service_ca),
        .join_token_text = join_token_text,
        .ca_describe = ca_describe,
        .ca_plan_rotation = ca_plan_rotation,
        .backup_begin = backup_begin,
        .archive_read = read_archive,
        .context = services,
    });
    int local_fd = data_folder_listen(services->daemon->folder, err);
    if (local_fd < 0 || api_serve(services->api, &muster_router, local_fd, NULL, NULL, err) < 0)
        return -1;
    const struct ports *ports = services->daemon->ports;
    if (ports->dcmanager.fd >= 0 && serve_port(services, "the service for dcmanager",
                                               &dcmanager_router, &ports->dcmanager, err) < 0)
        return -1;
    return serve_port(services, "the API", &muster_router, &ports->api, err);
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

static void announce_agent_port(const struct daemon *daemon, size_t connections_max)
{
    char *address = net_local_address(daemon->ports->agents.fd);
    struct addresses all = {0};
    struct buf advertised = {0};
    daemon_list_addresses(daemon, &all);
    for (size_t i = 0; i < all.count; i++)
        buf_printf(&advertised, "%s%s", i ? ", " : "", all.items[i]);
    log_info("agents connect to %s; join tokens name %s", address, buf_text(&advertised));
    log_info("the open-file limit leaves room for %s", count_of(connections_max, "agent").text);
    buf_fini(&advertised);
    addresses_fini(&all);
    free(address);
}

static int open_authorities(struct services *services, struct error *err)
{
    const struct daemon *daemon = services->daemon;
    services->authority =
        authority_new(authority_record(services->core, ROOTS_KEY), daemon->folder->ca,
                      daemon->options->agent_cert_lifetime_ms, err);
    if (!services->authority)
        return -1;
    services->service_ca = service_ca_open(authority_record(services->core, SERVICE_CA_KEY),
                                           daemon->folder->path, err);
    return services->service_ca ? 0 : -1;
}

int services_start(struct services *services, struct error *err)
{
    struct daemon *daemon = services->daemon;
    struct event_base *loop = daemon->loop;
    struct core *core = services->core;
    size_t files = open_files_raise_limit(), reserved = files_reserved(files);
    services->pulse_keys = pulse_keys_new(core);
    if (open_authorities(services, err) < 0)
        return -1;
    struct file_store *store =
        database_open_files(daemon->options, daemon->folder, daemon->view.epoch, err);
    services->files = store ? files_open(store, loop, core, err) : NULL;
    if (!services->files)
        return -1;
    const struct agents_config config = {
        .loop = loop,
        .daemon = daemon,
        .core = core,
        .authority = services->authority,
        .service_ca = services->service_ca,
        .files = services->files,
        .pulse_keys = services->pulse_keys,
        .connections_max = files - reserved - files_for_probes(files),
    };

    services->inquirer =
        inquirer_new(loop, core, services->files->store, files_for_probes(files), err);
    if (!services->inquirer || start_api(services, reserved / FILES_API_SHARE, err) < 0)
        return -1;
    for (struct action action; actions_pop(&services->early, &action); action_fini(&action))
        inquirer_ask(services->inquirer, &action);
    announce_agent_port(daemon, config.connections_max);
    const struct pulse_ports_config ports = {.loop = loop,
                                             .core = core,
                                             .advertised = &daemon->ports->advertised,
                                             .keys = services->pulse_keys,
                                             .stats = &services->daemon->stats};
    services->pulse_ports = pulse_ports_new(&ports, daemon->ports->agents.fd, err);
    if (!services->pulse_ports)
        return -1;
    int agent_fd = port_copy(&daemon->ports->agents, err);
    services->agents = agent_fd < 0 ? NULL : agents_new(&config, agent_fd, err);
    if (!services->agents)
        return -1;
    services->steward = steward_new(&(struct steward_config){.loop = loop,
                                                             .core = core,
                                                             .authority = services->authority,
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
    struct action supplied = *action;
    if (action->type == ACTION_PROBE && services->service_ca)
        supplied.body = service_ca_supply(services->service_ca, action->probe.kind, action->body);
    else if (action->type == ACTION_CONFIGURE && services->pulse_ports)
        supplied.body = pulse_ports_settle(services->pulse_ports, action->body);
    else
        json_incref(supplied.body);
    pass_on(services, &supplied);
    json_decref(supplied.body);
}

void services_read_pulses(struct services *services)
{
    if (services && services->pulse_ports)
        pulse_ports_serve(services->pulse_ports);
}

void services_follow_core(struct services *services)
{
    if (services && services->steward)
        steward_follow_core(services->steward);
    if (services && services->api)
        api_notice_events(services->api);
}

void services_stop(struct services *services)
{
    if (!services)
        return;
    if (services->api)
        api_stop(services->api);
    if (services->files)
        file_store_interrupt(services->files->store);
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
    event_archive_free(services->archive);
    services->archive = NULL;
    files_close(services->files);
    services->files = NULL;
    if (services->api)
        api_leave_core(services->api);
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
    authority_free(services->authority);
    free(services);
}
