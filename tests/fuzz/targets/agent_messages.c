/* What an agent sends, over TLS, to the controller's own handlers and a running core.
 *
 * The first line names a check of `fleet`, which is then rolled out; with any other, the client has
 * no certificate. Each later line is a message or, after a digit, a frame of that type. In it
 * @REQUEST stands for the number of that check's latest probe, @FIX for the id of the latest fix,
 * @STEP for that of its step, @FILE for the hash of a stored file, and @CSR for a certificate
 * request. */
#include <ctype.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "controller/agents/agents.h"
#include "core/apply/apply.h"
#include "core/model/state.h"
#include "core/plan.h"
#include "core/rollout/engine.h"
#include "fuzz.h"
#include "link/transport/tls.h"
#include "sys/clock.h"

#define SECRET "secret"
#define CONTENT "hello"
#define TURNS_MAX 100

static const char fleet[] =
    "{\"subclouds\": {\"berlin\": {}}, \"checks\": {"
    " \"command\": {\"kind\": \"command\", \"run\": [\"look\"], \"fix\": [\"mend\"]},"
    " \"file\": {\"kind\": \"file\", \"path\": \"/motd\", \"source\": \"motd\","
    "          \"sources\": {\"motd\": \"@FILE\"}},"
    " \"certificate\": {\"kind\": \"certificate\", \"cert_file\": \"/cert\","
    "                 \"key_file\": \"/key\", \"names\": [\"shop.test\"]}}}";

/* What is dear to make, and that no input can change. */
static struct {
    struct event_base *loop;
    struct authority *authority;
    struct service_ca *service_ca;
    struct file_store *store;
    SSL_CTX *client_tls;
    struct tls_trust trust;
    EVP_PKEY *key;
    X509 *certificate;
    char *csr; /* As it stands in a JSON string. */
} shared;

struct encounter {
    const char *check;
    struct core *core;
    struct pool *file_readers;
    struct pulse_keys *pulse_keys;
    struct agents *agents;
    SSL *client;
    struct phrase request, fix_id, step_id;
};

static struct digest stored_file(void)
{
    return digest_of(CONTENT, strlen(CONTENT));
}

static void make_authorities(struct error *err)
{
    json_t *roots = roots_create_record(err), *service = service_ca_create_record(err);
    char *path = xasprintf("%s/ca.pem", scratch_folder());
    shared.authority = authority_new(roots, path, AGENT_LIFETIME_DEFAULT_MS, err);
    shared.service_ca = service_ca_open(service, scratch_folder(), err);
    assert(shared.authority && shared.service_ca);
    free(path);
    json_decref(roots);
    json_decref(service);
}

static void make_client_identity(struct error *err)
{
    const X509 *root = shared.authority->roots.current.certificate;
    shared.client_tls = tls_client_context(NULL, err);
    shared.trust.roots = json_pack("[s]", pki_certificate_fingerprint(root).hex);
    shared.key = pki_key_new(err);
    shared.certificate = authority_issue_agent(shared.authority, "berlin", "a", shared.key, err);
    char *pem = pki_request_new(shared.key, err);
    struct buf csr = {0};
    for (char *rest = pem; rest && *rest;)
        buf_printf(&csr, "%s\\n", next_line(&rest));
    shared.csr = buf_take(&csr);
    free(pem);
}

static void make_shared(void)
{
    struct error err;
    signal(SIGPIPE, SIG_IGN);
    shared.loop = event_base_new();
    make_authorities(&err);
    make_client_identity(&err);
    shared.store = file_store_open(scratch_folder(), NULL, &err);
    scratch_write(stored_file().hex, CONTENT, strlen(CONTENT));
}

static void fill_in(const struct encounter *encounter, const char *text, struct buf *out)
{
    struct digest file = stored_file();
    const char *const names[] = {"@REQUEST", "@FIX", "@STEP", "@FILE", "@CSR"};
    const char *const values[] = {encounter->request.text, encounter->fix_id.text,
                                  encounter->step_id.text, file.hex, shared.csr};
    while (*text) {
        size_t i = 0;
        while (i < ARRAY_LEN(names) && !text_starts_with(text, names[i]))
            i++;
        if (i == ARRAY_LEN(names)) {
            buf_add_char(out, *text++);
        } else {
            buf_add_text(out, values[i]);
            text += strlen(names[i]);
        }
    }
}

/* Whatever an agent has said, a record must be one that the next start can read. */
static void commit(struct core *core, const struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        struct buf text = {0};
        json_write(&text, batch->records[i].body);
        json_t *read = json_parse(text.data, text.length, &(struct error){0});
        assert(!batch->records[i].body || json_equal(read, batch->records[i].body));
        json_decref(read);
        buf_fini(&text);
    }
    writer_committed(core, COMMIT_DONE, NULL, clock_now());
}

static void carry_out(struct encounter *encounter, const struct action *action)
{
    if (action->type == ACTION_PROBE && text_equal(action->probe.check, encounter->check))
        snprintf(encounter->request.text, sizeof(encounter->request.text), "%" PRIu64,
                 action->probe.request);
    if (action->type == ACTION_FIX) {
        snprintf(encounter->fix_id.text, sizeof(encounter->fix_id.text), "%s", action->fix.id);
        snprintf(encounter->step_id.text, sizeof(encounter->step_id.text), "%s",
                 json_get_text_or(action->fix.step, "id", ""));
    }
    if (action->type == ACTION_LOG)
        assert(!strpbrk(action->log.text, "\n\r\033"));
    if (action->type == ACTION_COMMIT)
        commit(encounter->core, action->commit.batch);
    else if (action->link)
        agents_act(encounter->agents, action);
}

/* Run until the controller rests, which no single frame may keep it from doing. */
static void settle(struct encounter *encounter)
{
    bool busy = true;
    for (int turns = 0; busy; turns++) {
        assert(turns < TURNS_MAX);
        event_base_loop(shared.loop, EVLOOP_NONBLOCK);
        struct instant now = clock_now();
        busy = core_run(encounter->core, now) <= now.mono_ms;
        for (struct action action; core_next_action(encounter->core, &action);
             action_fini(&action)) {
            busy = true;
            carry_out(encounter, &action);
        }
    }
}

/* Apply what was planned. */
static void enact(struct encounter *encounter, int planned, struct change *change)
{
    struct error err;
    assert(planned == 0);
    for (size_t i = 0; i < change->batch.count; i++) {
        const struct record *record = &change->batch.records[i];
        int applied = core_load(encounter->core, record->key, record->body, &err);
        assert(applied == 0);
    }
    while (!apply_sweep(encounter->core))
        continue;
    rollouts_update_states(encounter->core);
    settle(encounter);
    change_fini(change);
    *change = (struct change){.now = clock_now()};
}

static void declare_fleet(struct encounter *encounter)
{
    struct error err;
    struct change change = {.now = clock_now()};
    struct buf text = {0};
    fill_in(encounter, fleet, &text);
    json_t *document = json_parse(text.data, text.length, &err), *report = NULL;
    struct fleet_file *file = fleet_file_read(document, &err);
    assert(file);
    enact(encounter, plan_fleet_file(encounter->core, file, false, &change, &report, &err),
          &change);
    fleet_file_free(file);
    json_decref(report);
    json_decref(document);
    buf_fini(&text);
}

static void register_host(struct encounter *encounter)
{
    struct error err;
    struct change change = {.now = clock_now()};
    struct digest secret = digest_of(SECRET, strlen(SECRET)), key = pki_key_fingerprint(shared.key);
    json_t *token = json_pack("{ss si}", "subcloud", "berlin", "uses", 2);
    enact(encounter, plan_join_token_create(encounter->core, secret.hex, token, &change, &err),
          &change);
    json_decref(token);

    char *subcloud = NULL;
    const struct join join = {.secret_sha256 = secret.hex, .host = "a", .key = key.hex};
    enact(encounter, plan_join(encounter->core, &join, &change, &subcloud, &err), &change);
    free(subcloud);
}

static void start_rollout(struct encounter *encounter)
{
    struct error err;
    struct change change = {.now = clock_now()};
    char *id = NULL;
    json_t *written = json_pack("{s[s]}", "checks", encounter->check);
    enact(encounter, plan_rollout_start(encounter->core, written, "admin", &change, &id, &err),
          &change);
    json_decref(written);
    free(id);
}

static void open_agent_port(struct encounter *encounter)
{
    struct error err;
    encounter->file_readers = pool_new(shared.loop, 1, &err);
    encounter->pulse_keys = pulse_keys_new(encounter->core);
    const struct agents_config config = {.loop = shared.loop,
                                         .core = encounter->core,
                                         .authority = shared.authority,
                                         .service_ca = shared.service_ca,
                                         .pulse_keys = encounter->pulse_keys,
                                         .files = shared.store,
                                         .file_readers = encounter->file_readers};
    encounter->agents = agents_new(&config, &err);
}

static void connect_client(struct encounter *encounter, X509 *certificate)
{
    struct error err;
    int ends[2], made = socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends);
    assert(made == 0);
    connections_add(agents_connections(encounter->agents), ends[0]);
    encounter->client =
        tls_client_new(shared.client_tls, &shared.trust, certificate, shared.key, &err);
    SSL_set_fd(encounter->client, ends[1]);
    SSL_do_handshake(encounter->client);
    settle(encounter);
    int secured = SSL_do_handshake(encounter->client);
    assert(secured == 1);
    settle(encounter);
}

static void send_line(struct encounter *encounter, const char *line)
{
    uint8_t type = isdigit((unsigned char)*line) ? (uint8_t)(*line++ - '0') : FRAME_MESSAGE;
    struct buf payload = {0}, wire = {0};
    fill_in(encounter, line, &payload);
    if (payload.length <= FRAME_BYTES_MAX) {
        frame_write(&wire, &(struct frame){type, payload.data, payload.length});
        SSL_write(encounter->client, wire.data, (int)wire.length);
        settle(encounter);
    }
    buf_fini(&wire);
    buf_fini(&payload);
}

/* The core has a link if and only if the port has an admitted connection. */
static void expect_agreement(const struct encounter *encounter)
{
    const struct connection *connection =
        connections_find(agents_connections(encounter->agents), 1);
    assert((connection && connection_is_admitted(connection)) == (encounter->core->links != NULL));
    assert(encounter->core->links == NULL || SSL_get_certificate(encounter->client));
}

static void end(struct encounter *encounter)
{
    close(SSL_get_fd(encounter->client));
    SSL_free(encounter->client);
    settle(encounter);
    agents_stop(encounter->agents);
    pool_free(encounter->file_readers);
    core_free(encounter->core);
    agents_free(encounter->agents);
    pulse_keys_free(encounter->pulse_keys);
}

void fuzz(struct input input)
{
    if (!shared.loop)
        make_shared();
    struct encounter encounter = {.check = next_line(&input.text),
                                  .core = core_new(1, clock_now())};
    core_start(encounter.core, clock_now());
    settle(&encounter);
    declare_fleet(&encounter);
    register_host(&encounter);
    open_agent_port(&encounter);

    const struct check *check = index_find(&encounter.core->fleet.checks, encounter.check);
    bool is_agent = check && check->declared;
    connect_client(&encounter, is_agent ? shared.certificate : NULL);
    if (is_agent)
        start_rollout(&encounter);
    while (input.text) {
        send_line(&encounter, next_line(&input.text));
        expect_agreement(&encounter);
    }
    end(&encounter);
}
