/* A StarlingX subcloud's replies, Keystone's among them. The first line is a check as JSON, or
 * empty for a poll. The second may hold the words prestage, finalize and resumed. Each further line
 * answers the next request: a status, a space and the body. A check that the facts show to be out
 * of sync is then fixed, for as long as the replies last.
 *
 * This file takes the place of the HTTP client, so nothing is sent. The kind dc-cert is left out,
 * as it makes a connection of its own. */
#include "checks/patch.h"
#include "example_host.h"
#include "live_core.h"
#include "starlingx/stx.h"
#include "sys/clock.h"

#define SUBCLOUD "berlin-1"
#define ROUNDS_MAX 32 /* A fix may go on until its deadline without asking anything. */
#define PATCH_BYTES "a patch"

static const char records[] =
    "{\"secret/login\": {\"value\": \"{\\\"username\\\": \\\"u\\\", \\\"password\\\": "
    "\\\"p\\\"}\"},"
    " \"subcloud/" SUBCLOUD "\": {\"access\": \"starlingx\", \"address\": \"192.0.2.1\","
    " \"credentials\": \"login\"}}";

/* What lasts from one input to the next. */
static struct {
    struct event_base *loop;
    struct network *network;
    struct file_store *files;
    json_t *catalogue;
} shared;

static char *replies; /* The lines that are left. */
static bool may_write;

struct http_client {
    struct event_base *loop;
};

struct http_call {
    struct event *due;
    bool keeps_header;
    http_done *done;
    void *context;
};

struct http_client *http_client_new(struct event_base *loop, struct error *err)
{
    (void)err;
    struct http_client *client = NEW(struct http_client);
    client->loop = loop;
    return client;
}

void http_client_free(struct http_client *client)
{
    free(client);
}

void http_call_cancel(struct http_call *call)
{
    if (call)
        event_free(call->due);
    free(call);
}

void http_call_describe_wait(const struct http_call *call, struct error *err)
{
    (void)call;
    error_set(err, "no answer");
}

static void answer_call(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct http_call call = *(struct http_call *)context;
    http_call_cancel(context);

    char token[] = "gAAAAAB-a-token-of-keystone", *body;
    struct http_response response = {.status = strtol(next_line(&replies), &body, 10),
                                     .header = call.keeps_header ? token : NULL};
    struct error lost;
    error_as(&lost, ERROR_UNAVAILABLE, "no answer");
    bool arrives = response.status >= 100 && response.status <= 999;
    if (*body)
        buf_add_text(&response.body, body + 1);
    call.done(call.context, arrives ? &response : NULL, arrives ? NULL : &lost);
    buf_fini(&response.body);
}

struct http_call *http_call_start(struct http_client *client, const struct http_request *request,
                                  http_done *done, void *context, struct error *err)
{
    (void)err;
    bool is_login = request->kept_header != NULL;
    assert(text_starts_with(request->url, "https://"));
    assert(is_login || may_write || !(request->method || request->body || request->upload));
    struct http_call *call = NEW(struct http_call);
    *call =
        (struct http_call){evtimer_new(client->loop, answer_call, call), is_login, done, context};
    event_active(call->due, EV_TIMEOUT, 0);
    return call;
}

static void set_up(void)
{
    static struct root root = {.fd = -1};
    struct error err;
    struct digest hash = digest_of(PATCH_BYTES, strlen(PATCH_BYTES));
    char *name = xasprintf("/%s", hash.hex);
    scratch_write(name, PATCH_BYTES, strlen(PATCH_BYTES));
    free(name);
    shared.loop = event_base_new();
    shared.network = network_new(shared.loop, &root, &err);
    shared.files = file_store_open(scratch_folder(), NULL, &err);
    assert(shared.network && shared.files);

    static const char *const patches[][3] = {
        {"P1", "Applied", "22.12"},
        {"P2", "Available", "22.12"},
        {"stx-24.09.1", "Applied", "24.09"},
        {"stx-24.09.2", "Available", "24.09"},
    };
    shared.catalogue = json_object();
    for (size_t i = 0; i < ARRAY_LEN(patches); i++)
        json_put(shared.catalogue, patches[i][0],
                 json_pack("{ss ss ss ss}", "state", patches[i][1], "sw_version", patches[i][2],
                           "payload", "ostree", "sha256", hash.hex));
}

struct ending {
    bool reached;
    struct probe_run_outcome outcome; /* Owns its facts. */
};

static void note_ending(void *context, const struct probe_run_outcome *outcome)
{
    struct ending *ending = context;
    assert(!ending->reached && !outcome->facts != !outcome->error_class);
    *ending = (struct ending){true, *outcome};
    json_incref(outcome->facts);
    struct error err = outcome->err;
    assert(outcome->facts ? json_is_object(outcome->facts) : !succeeded(false, &err));
}

/* The outcome of the run that was just started. The caller frees its facts. */
static struct probe_run_outcome await(const struct stx_caller *caller)
{
    struct ending *ending = caller->context;
    while (!ending->reached)
        event_base_loop(shared.loop, EVLOOP_ONCE);
    ending->reached = false;
    return ending->outcome;
}

static void try_fix(const struct stx_caller *caller, const struct binding *binding, json_t *facts,
                    const char *words)
{
    bool prestage = binding_kind(binding)->prestage_input && strstr(words, "prestage");
    bool finalize = binding_kind(binding)->starlingx &&
                    binding_kind(binding)->starlingx->finalizes && strstr(words, "finalize");
    char id[] = "1";
    const struct polled_fix_order order = {
        .id = id,
        .kind = binding_kind(binding)->name,
        .spec = binding_spec(binding),
        .facts = facts,
        .mode = finalize   ? FIX_MODE_FINALIZE
                : prestage ? FIX_MODE_PRESTAGE
                           : FIX_MODE_WHOLE,
        .resumed = strstr(words, "resumed") != NULL,
        .timeout_ms = HOUR_MS,
        .retry_max_ms = NEVER,
    };
    struct stx_fix *fix = stx_fix_new(&order);
    may_write = true;
    int64_t pause_ms = 0;
    for (size_t round = 0; round < ROUNDS_MAX && pause_ms != NEVER && replies; round++) {
        stx_fix_start_round(caller, fix);
        struct probe_run_outcome outcome = await(caller);
        struct fix_result result;
        pause_ms = stx_fix_end_round(fix, &outcome, &result);
        assert(pause_ms == NEVER ? (result.outcome == FIX_FAILED) == (result.error && *result.error)
                                 : pause_ms > 0);
        json_decref(outcome.facts);
    }
    may_write = false;
    stx_fix_free(fix);
}

static void try_binding(const struct stx_caller *caller, const struct binding *binding,
                        const char *words)
{
    const struct check_kind *kind = binding_kind(binding);
    unsigned places = kind->places_of ? kind->places_of(binding_spec(binding)) : kind->places;
    if (!(places & CHECK_THROUGH_API) || text_equal(kind->name, "dc-cert"))
        return;
    json_t *input = check_input_of(kind, binding_spec(binding));
    stx_start_probe(caller, kind->name, input, MINUTE_MS);
    json_t *facts = await(caller).facts;
    json_decref(input);
    if (!facts)
        return;
    struct verdict verdict;
    binding_judge_value(binding, facts, clock_now().wall_ms, &verdict);
    assert(verdict.reason[0]);
    if (verdict.status == STATUS_OUT_OF_SYNC && (places & CHECK_FIXED_THROUGH_API))
        try_fix(caller, binding, facts, words);
    json_decref(facts);
}

static void try_check(const struct stx_caller *caller, const char *text, const char *words)
{
    struct error err;
    struct check_spec check;
    json_t *written = json_parse(text, strlen(text), &err);
    json_t *spec = written ? check_spec_read(written, &err) : NULL;
    if (spec && check_spec_decode(spec, &check, &err) == 0) {
        if (check.kind == &patch_kind)
            check.catalogue = json_incref(shared.catalogue);
        struct binding *binding = binding_new(&check, example_host());
        if (!binding_error(binding))
            try_binding(caller, binding, words);
        binding_unref(binding);
        check_spec_fini(&check);
    }
    json_decref(spec);
    json_decref(written);
}

void fuzz(struct input input)
{
    if (!shared.loop)
        set_up();
    const char *check = next_line(&input.text), *words = next_line(&input.text);
    replies = input.text;

    struct error err;
    struct live_core live = live_core_start(records, NULL);
    struct stx *stx = stx_new(shared.loop, live.core, shared.files, &err);
    const struct stx_caller caller = {stx, shared.network, SUBCLOUD, note_ending,
                                      &(struct ending){0}};
    if (*check) {
        try_check(&caller, check, words);
    } else {
        stx_start_probe(&caller, NULL, NULL, MINUTE_MS);
        json_decref(await(&caller).facts);
    }
    stx_free(stx);
    live_core_fini(&live);
}
