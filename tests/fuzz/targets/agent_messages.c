/* What an agent sends, over TLS, to the controller's own handlers and a running core.
 *
 * The first line names a check of `fleet`, which is then rolled out; with any other, the client has
 * no certificate. Each later line is a message or, after a digit, a frame of that type. In it
 * @REQUEST stands for the number of that check's latest probe, @FIX for the id of the latest fix,
 * @FILE for the hash of a stored file, and @CSR for a certificate request. */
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

struct trial {
    const char *check;
    struct core *core;
    struct pool *file_readers;
    struct pulse_keys *pulse_keys;
    struct agents *agents;
    SSL *client;
    struct phrase request, fix_id;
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

static void fill_in(const struct trial *trial, const char *text, struct buf *out)
{
    struct digest file = stored_file();
    const char *const names[] = {"@REQUEST", "@FIX", "@FILE", "@CSR"};
    const char *const values[] = {trial->request.text, trial->fix_id.text, file.hex, shared.csr};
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

static void carry_out(struct trial *trial, const struct action *action)
{
    if (action->type == ACTION_PROBE && text_equal(action->probe.check, trial->check))
        snprintf(trial->request.text, sizeof(trial->request.text), "%" PRIu64,
                 action->probe.request);
    if (action->type == ACTION_FIX)
        snprintf(trial->fix_id.text, sizeof(trial->fix_id.text), "%s", action->fix.id);
    if (action->type == ACTION_LOG)
        assert(!strpbrk(action->log.text, "\n\r\033"));
    if (action->type == ACTION_COMMIT)
        commit(trial->core, action->commit.batch);
    else if (action->link)
        agents_act(trial->agents, action);
}

/* Run until the controller rests, which no single frame may keep it from doing. */
static void settle(struct trial *trial)
{
    bool busy = true;
    for (int turns = 0; busy; turns++) {
        assert(turns < TURNS_MAX);
        event_base_loop(shared.loop, EVLOOP_NONBLOCK);
        struct instant now = clock_now();
        busy = core_run(trial->core, now) <= now.mono_ms;
        for (struct action action; core_next_action(trial->core, &action); action_fini(&action)) {
            busy = true;
            carry_out(trial, &action);
        }
    }
}

/* Apply what was planned. */
static void enact(struct trial *trial, int planned, struct change *change)
{
    struct error err;
    assert(planned == 0);
    for (size_t i = 0; i < change->batch.count; i++) {
        const struct record *record = &change->batch.records[i];
        int applied = core_load(trial->core, record->key, record->body, &err);
        assert(applied == 0);
    }
    while (!apply_sweep(trial->core))
        continue;
    rollouts_update_states(trial->core);
    settle(trial);
    change_fini(change);
    *change = (struct change){.now = clock_now()};
}

static void declare_fleet(struct trial *trial)
{
    struct error err;
    struct change change = {.now = clock_now()};
    struct buf text = {0};
    fill_in(trial, fleet, &text);
    json_t *document = json_parse(text.data, text.length, &err), *report = NULL;
    struct fleet_file *file = fleet_file_read(document, &err);
    assert(file);
    enact(trial, plan_fleet_file(trial->core, file, false, &change, &report, &err), &change);
    fleet_file_free(file);
    json_decref(report);
    json_decref(document);
    buf_fini(&text);
}

static void register_host(struct trial *trial)
{
    struct error err;
    struct change change = {.now = clock_now()};
    struct digest secret = digest_of(SECRET, strlen(SECRET)), key = pki_key_fingerprint(shared.key);
    json_t *token = json_pack("{ss si}", "subcloud", "berlin", "uses", 2);
    enact(trial, plan_join_token_create(trial->core, secret.hex, token, &change, &err), &change);
    json_decref(token);

    char *subcloud = NULL;
    const struct join join = {.secret_sha256 = secret.hex, .host = "a", .key = key.hex};
    enact(trial, plan_join(trial->core, &join, &change, &subcloud, &err), &change);
    free(subcloud);
}

static void start_rollout(struct trial *trial)
{
    struct error err;
    struct change change = {.now = clock_now()};
    char *id = NULL;
    json_t *written = json_pack("{s[s]}", "checks", trial->check);
    enact(trial, plan_rollout_start(trial->core, written, "admin", &change, &id, &err), &change);
    json_decref(written);
    free(id);
}

static void open_agent_port(struct trial *trial)
{
    struct error err;
    trial->file_readers = pool_new(shared.loop, 1, &err);
    trial->pulse_keys = pulse_keys_new(trial->core);
    const struct agents_config config = {.loop = shared.loop,
                                         .core = trial->core,
                                         .authority = shared.authority,
                                         .service_ca = shared.service_ca,
                                         .pulse_keys = trial->pulse_keys,
                                         .files = shared.store,
                                         .file_readers = trial->file_readers};
    trial->agents = agents_new(&config, &err);
}

static void connect_client(struct trial *trial, X509 *certificate)
{
    struct error err;
    int ends[2], made = socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends);
    assert(made == 0);
    connections_add(agents_connections(trial->agents), ends[0]);
    trial->client = tls_client_new(shared.client_tls, &shared.trust, certificate, shared.key, &err);
    SSL_set_fd(trial->client, ends[1]);
    SSL_do_handshake(trial->client);
    settle(trial);
    int secured = SSL_do_handshake(trial->client);
    assert(secured == 1);
    settle(trial);
}

static void send_line(struct trial *trial, const char *line)
{
    uint8_t type = isdigit((unsigned char)*line) ? (uint8_t)(*line++ - '0') : FRAME_MESSAGE;
    struct buf payload = {0}, wire = {0};
    fill_in(trial, line, &payload);
    if (payload.length <= FRAME_BYTES_MAX) {
        frame_write(&wire, &(struct frame){type, payload.data, payload.length});
        SSL_write(trial->client, wire.data, (int)wire.length);
        settle(trial);
    }
    buf_fini(&wire);
    buf_fini(&payload);
}

/* The core has a link if and only if the port has an admitted connection. */
static void expect_agreement(const struct trial *trial)
{
    const struct connection *connection = connections_find(agents_connections(trial->agents), 1);
    assert((connection && connection_is_admitted(connection)) == (trial->core->links != NULL));
    assert(trial->core->links == NULL || SSL_get_certificate(trial->client));
}

static void end(struct trial *trial)
{
    close(SSL_get_fd(trial->client));
    SSL_free(trial->client);
    settle(trial);
    agents_stop(trial->agents);
    pool_free(trial->file_readers);
    core_free(trial->core);
    agents_free(trial->agents);
    pulse_keys_free(trial->pulse_keys);
}

void fuzz(struct input input)
{
    if (!shared.loop)
        make_shared();
    struct trial trial = {.check = next_line(&input.text), .core = core_new(1, clock_now())};
    core_start(trial.core, clock_now());
    settle(&trial);
    declare_fleet(&trial);
    register_host(&trial);
    open_agent_port(&trial);

    const struct check *check = index_find(&trial.core->fleet.checks, trial.check);
    bool is_agent = check && check->declared;
    connect_client(&trial, is_agent ? shared.certificate : NULL);
    if (is_agent)
        start_rollout(&trial);
    while (input.text) {
        send_line(&trial, next_line(&input.text));
        expect_agreement(&trial);
    }
    end(&trial);
}
