#include "controller/frontend.h"

#include <stdlib.h>

#include "api/api.h"
#include "base/log.h"
#include "controller/agents/agents.h"
#include "controller/ca_rotation.h"
#include "controller/connections/listener.h"
#include "controller/outbound/probe_scheduler.h"
#include "controller/pulses/pulse_ports.h"
#include "controller/setup/addresses.h"
#include "controller/storage/database.h"
#include "controller/storage/db_archive.h"
#include "controller/storage/snapshot.h"
#include "controller/storage/stored_files.h"
#include "dcmanager/router.h"
#include "sys/file.h"
#include "sys/net.h"
#include "sys/pool.h"

#define DOCUMENT_THREADS 2 /* They parse and write the API's large documents, and ca.pem. */

/* The open-file limit is shared out, so that agents, probes and API clients cannot starve each
 * other or the store. This many are kept for the API and the store. Agents get what neither this
 * nor the probes' share takes, and further agents wait. */
#define FILES_RESERVED 1024

#define FILES_RESERVED_SHARE 4 /* The reserve is at most one in so many of all files. */
#define FILES_API_SHARE 4      /* Each of the API's sockets gets one in so many of the reserve. */
#define FILES_PROBES_SHARE 6   /* The controller's own probes get one in so many of all files. */
#define FILES_PROBES_MAX 8192  /* And at most this many. Further probes are queued. */

struct frontend {
    struct daemon *daemon;
    struct core *core;
    struct authority *authority;
    struct service_ca *service_ca;

    struct pool *documents, *patch_pool;

    struct stored_files *files;
    struct db_archive *archive;
    struct api *api;

    struct agents *agents;
    struct agent_listener *listener;
    struct ca_rotation *rotation;
    struct pulse_keys *pulse_keys;
    struct pulse_ports *pulse_ports;
    struct probe_scheduler *scheduler;

    /* Actions for the probe scheduler that came before it was made. */
    struct actions early_actions;
};

struct frontend *frontend_new(struct daemon *daemon, struct core *core)
{
    struct frontend *frontend = NEW(struct frontend);
    *frontend = (struct frontend){.daemon = daemon, .core = core};
    return frontend;
}

static char *join_token_text(void *context, const char *secret)
{
    const struct frontend *frontend = context;
    struct addresses addresses = {0};
    const struct daemon *daemon = frontend->daemon;
    leadership_list_addresses(daemon->leadership, &daemon->ports->advertised, &addresses);
    char *token = authority_join_token(frontend->authority, addresses.items, secret);
    addresses_fini(&addresses);
    return token;
}

static json_t *ca_describe(void *context)
{
    const struct frontend *frontend = context;
    return ca_rotation_describe(frontend->rotation);
}

static int ca_plan_rotation(void *context, bool compromised, struct change *change,
                            struct error *err)
{
    const struct frontend *frontend = context;
    return ca_rotation_plan_start(frontend->rotation, compromised, change, err);
}

static struct backup_writer *backup_begin(void *context, struct error *err)
{
    const struct frontend *frontend = context;
    const struct daemon *daemon = frontend->daemon;
    return snapshot_take(daemon->options, daemon->folder, stored_files_store(frontend->files), err);
}

static int read_archive(void *context, const struct event_range *range, struct event_page *page,
                        struct error *err)
{
    const struct frontend *frontend = context;
    return db_archive_read_events(frontend->archive, range, page, err);
}

static int read_history(void *context, const struct history_range *range, history_visitor *visit,
                        void *visit_context, struct error *err)
{
    const struct frontend *frontend = context;
    const struct store_range keys = {
        .after = range->after, .before = range->before, .limit = range->limit};
    return db_archive_load(frontend->archive, &keys, visit, visit_context, err);
}

static int add_history_files(void *context, json_t *referenced, struct error *err)
{
    const struct frontend *frontend = context;
    return db_archive_add_file_references(frontend->archive, referenced, err);
}

static int content_ask(void *context, struct content_order *order, struct error *err)
{
    const struct frontend *frontend = context;
    return agents_ask_content(frontend->agents, order, err);
}

static void content_cancel(void *context, const struct content_order *order)
{
    const struct frontend *frontend = context;
    agents_cancel_content(frontend->agents, order);
}

static int serve_port(struct frontend *frontend, const char *what, const struct router *router,
                      const struct port *port, struct error *err)
{
    const struct daemon *daemon = frontend->daemon;
    char *address = net_local_address(port->fd);
    char *certificate = NULL, *key = NULL;
    int rc = 0;
    if (!net_is_loopback(port->fd))
        rc = authority_issue_server(frontend->authority, daemon->ports->api_names.items,
                                    &certificate, &key, err);
    int fd = rc == 0 ? port_copy(port, err) : -1;
    rc = fd < 0 ? -1 : api_serve(frontend->api, router, fd, certificate, key, err);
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
    struct frontend *frontend = context;
    const struct addresses *names = &frontend->daemon->ports->api_names;
    char *certificate = NULL, *key = NULL;
    if (names->count == 0)
        return 0;
    int rc = authority_issue_server(frontend->authority, names->items, &certificate, &key, err);
    if (rc == 0)
        rc = api_renew_certificate(frontend->api, certificate, key, err);
    free(key);
    free(certificate);
    return rc;
}

static int start_api(struct frontend *frontend, size_t connections_max, struct error *err)
{
    const struct daemon *daemon = frontend->daemon;
    struct event_base *loop = daemon->loop;
    frontend->documents = pool_new(loop, DOCUMENT_THREADS, err);
    frontend->patch_pool = frontend->documents ? pool_new(loop, 1, err) : NULL;
    if (!frontend->patch_pool)
        return -1;
    frontend->api = api_new(&(struct api_config){
        .loop = loop,
        .core = frontend->core,
        .pool = frontend->documents,
        .patch_pool = frontend->patch_pool,
        .archive_pool = db_archive_pool(frontend->archive),
        .files = stored_files_store(frontend->files),
        .patch_keys = &frontend->daemon->patch_keys,
        .stats = &frontend->daemon->stats,
        .connections_max = connections_max,
        .service_ca = service_ca_pem(frontend->service_ca),
        .join_token_text = join_token_text,
        .ca_describe = ca_describe,
        .ca_plan_rotation = ca_plan_rotation,
        .backup_begin = backup_begin,
        .archive_read = read_archive,
        .history_read = read_history,
        .history_add_files = add_history_files,
        .content_ask = content_ask,
        .content_cancel = content_cancel,
        .context = frontend,
    });
    int local_fd = data_folder_listen(frontend->daemon->folder, err);
    if (local_fd < 0 || api_serve(frontend->api, &muster_router, local_fd, NULL, NULL, err) < 0)
        return -1;
    const struct ports *ports = frontend->daemon->ports;
    if (ports->dcmanager.fd >= 0 && serve_port(frontend, "the service for dcmanager",
                                               &dcmanager_router, &ports->dcmanager, err) < 0)
        return -1;
    return serve_port(frontend, "the API", &muster_router, &ports->api, err);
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
    leadership_list_addresses(daemon->leadership, &daemon->ports->advertised, &all);
    for (size_t i = 0; i < all.count; i++)
        buf_printf(&advertised, "%s%s", i ? ", " : "", all.items[i]);
    log_info("agents connect to %s; join tokens name %s", address, buf_text(&advertised));
    log_info("the open-file limit leaves room for %s", count_of(connections_max, "agent").text);
    buf_fini(&advertised);
    addresses_fini(&all);
    free(address);
}

static int open_authorities(struct frontend *frontend, struct error *err)
{
    const struct daemon *daemon = frontend->daemon;
    frontend->authority =
        authority_new(authority_record(frontend->core, ROOTS_KEY), daemon->folder->ca,
                      daemon->options->agent_cert_lifetime_ms, err);
    if (!frontend->authority)
        return -1;
    frontend->service_ca = service_ca_open(authority_record(frontend->core, SERVICE_CA_KEY),
                                           daemon->folder->path, err);
    return frontend->service_ca ? 0 : -1;
}

static int open_storage(struct frontend *frontend, struct error *err)
{
    const struct daemon *daemon = frontend->daemon;
    frontend->archive =
        db_archive_new(daemon->options, daemon->folder, daemon->loop, frontend->core, err);
    if (!frontend->archive)
        return -1;
    struct file_store *store =
        database_open_files(daemon->options, daemon->folder, daemon->view.epoch, err);
    if (store)
        frontend->files =
            stored_files_open(store, daemon->loop, frontend->core, frontend->archive, err);
    return frontend->files ? 0 : -1;
}

static int start_pulses(struct frontend *frontend, struct error *err)
{
    struct daemon *daemon = frontend->daemon;
    const struct pulse_ports_config config = {.loop = daemon->loop,
                                              .core = frontend->core,
                                              .advertised = &daemon->ports->advertised,
                                              .keys = frontend->pulse_keys,
                                              .stats = &daemon->stats};
    frontend->pulse_ports = pulse_ports_new(&config, daemon->ports->agents.fd, err);
    return frontend->pulse_ports ? 0 : -1;
}

static int start_agent_port(struct frontend *frontend, size_t connections_max, struct error *err)
{
    const struct daemon *daemon = frontend->daemon;
    const struct agents_config config = {
        .loop = daemon->loop,
        .core = frontend->core,
        .authority = frontend->authority,
        .service_ca = frontend->service_ca,
        .pulse_keys = frontend->pulse_keys,
        .leadership = daemon->leadership,
        .advertised = &daemon->ports->advertised,
        .files = stored_files_store(frontend->files),
        .file_readers = stored_files_readers(frontend->files),
    };
    frontend->agents = agents_new(&config, err);
    int fd = frontend->agents ? port_copy(&daemon->ports->agents, err) : -1;
    if (fd < 0)
        return -1;
    frontend->listener =
        agent_listener_new(daemon->loop, fd, agents_connections(frontend->agents), connections_max);
    return 0;
}

int frontend_start(struct frontend *frontend, struct error *err)
{
    struct event_base *loop = frontend->daemon->loop;
    struct core *core = frontend->core;
    size_t files = open_files_raise_limit(), reserved = files_reserved(files);
    size_t agents_max = files - reserved - files_for_probes(files);
    frontend->pulse_keys = pulse_keys_new(core);
    if (open_authorities(frontend, err) < 0 || open_storage(frontend, err) < 0)
        return -1;

    frontend->scheduler = probe_scheduler_new(loop, core, stored_files_store(frontend->files),
                                              files_for_probes(files), err);
    if (!frontend->scheduler || start_api(frontend, reserved / FILES_API_SHARE, err) < 0)
        return -1;
    for (struct action action; actions_pop(&frontend->early_actions, &action); action_fini(&action))
        probe_scheduler_act(frontend->scheduler, &action);

    announce_agent_port(frontend->daemon, agents_max);
    if (start_pulses(frontend, err) < 0 || start_agent_port(frontend, agents_max, err) < 0)
        return -1;
    frontend->rotation =
        ca_rotation_new(&(struct ca_rotation_config){.loop = loop,
                                                     .core = core,
                                                     .authority = frontend->authority,
                                                     .agents = frontend->agents,
                                                     .pool = frontend->documents,
                                                     .renew_api = renew_api,
                                                     .context = frontend});
    return 0;
}

static struct probe_order *probe_of(struct action *action)
{
    if (action->type == ACTION_OUTBOUND_PROBE)
        return &action->outbound_probe.probe;
    return action->type == ACTION_PROBE ? &action->probe : NULL;
}

/* Add what only the controller knows: its own CA for services, and its addresses for pulses. */
static void complete_action(const struct frontend *frontend, struct action *action)
{
    struct probe_order *probe = probe_of(action);
    json_t *given = NULL;
    if (probe && probe->input && frontend->service_ca) {
        given = probe->input;
        probe->input = service_ca_add_to_input(frontend->service_ca, probe->kind, given);
    } else if (action->type == ACTION_CONFIGURE && frontend->pulse_ports) {
        given = action->configure.settings;
        action->configure.settings = pulse_ports_resolve_settings(frontend->pulse_ports, given);
    }
    json_decref(given);
}

void frontend_act(struct frontend *frontend, struct action *action)
{
    if (!frontend)
        return;
    complete_action(frontend, action);
    if (action->link) {
        agents_act(frontend->agents, action);
    } else if (frontend->scheduler) {
        probe_scheduler_act(frontend->scheduler, action);
    } else {
        actions_push(&frontend->early_actions, *action);
        *action = (struct action){0};
    }
}

void frontend_read_pulses(struct frontend *frontend)
{
    if (frontend && frontend->pulse_ports)
        pulse_ports_serve(frontend->pulse_ports);
}

void frontend_follow_core(struct frontend *frontend)
{
    if (frontend && frontend->rotation)
        ca_rotation_follow_core(frontend->rotation);
    if (frontend && frontend->api)
        api_notice_events(frontend->api);
}

void frontend_stop(struct frontend *frontend)
{
    if (!frontend)
        return;
    if (frontend->api)
        api_stop(frontend->api);
    if (frontend->files)
        file_store_interrupt(stored_files_store(frontend->files));
    ca_rotation_stop(frontend->rotation);
    agent_listener_free(frontend->listener);
    frontend->listener = NULL;
    agents_stop(frontend->agents);
    pulse_ports_free(frontend->pulse_ports);
    frontend->pulse_ports = NULL;
    probe_scheduler_stop(frontend->scheduler);
}

void frontend_drain(struct frontend *frontend)
{
    if (!frontend)
        return;
    probe_scheduler_free(frontend->scheduler);
    frontend->scheduler = NULL;
    pool_free(frontend->documents);
    pool_free(frontend->patch_pool);
    frontend->documents = frontend->patch_pool = NULL;
    stored_files_close(frontend->files);
    frontend->files = NULL;
    db_archive_free(frontend->archive);
    frontend->archive = NULL;
    if (frontend->api)
        api_leave_core(frontend->api);
}

void frontend_free(struct frontend *frontend)
{
    if (!frontend)
        return;
    actions_fini(&frontend->early_actions);
    api_free(frontend->api);
    ca_rotation_free(frontend->rotation);
    agents_free(frontend->agents);
    pulse_keys_free(frontend->pulse_keys);
    service_ca_free(frontend->service_ca);
    authority_free(frontend->authority);
    free(frontend);
}
