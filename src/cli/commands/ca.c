#include "cli/commands/ca.h"

#include "cli/frame/resource.h"
#include "cli/frame/waiting.h"
#include "cli/output/terminal.h"

static void print_list(const struct column *columns, const json_t *items)
{
    struct table table = {.columns = columns};
    for (size_t i = 0; i < json_array_size(items); i++)
        table_add(&table, json_array_get(items, i));
    table_print(&table);
    table_fini(&table);
}

/* `group` is {total, hosts}. */
static void print_hosts(const char *title, const struct column *columns, const json_t *group)
{
    const json_t *hosts = json_object_get(group, "hosts");
    uint64_t total = (uint64_t)json_get_int(group, "total", 0);
    if (total == 0)
        return;
    print_line("%s", "");
    print_line("%s: %s", title, count_of(total, "host").text);
    print_list(columns, hosts);
    if (total > json_array_size(hosts))
        print_line("and %s more", count_text(total - json_array_size(hosts)).text);
}

static void print_ca(json_t *ca)
{
    static const struct column summary[] = {
        {"Phase", "phase", CELL_TEXT},
        {"Since", "since", CELL_TIME},
        {"Old root compromised", "compromised", CELL_TEXT},
        {"Agents' certificates last", "agent_cert_lifetime", CELL_TEXT},
        {0},
    };
    static const struct column roots[] = {
        {"ROOT", "role", CELL_TEXT},       {"NAME", "name", CELL_TEXT},
        {"FROM", "valid_from", CELL_TIME}, {"EXPIRES", "expires_at", CELL_TIME},
        {"SHA-256", "sha256", CELL_TEXT},  {0},
    };
    static const struct column waiting[] = {
        {"SUBCLOUD", "subcloud", CELL_TEXT},
        {"HOST", "host", CELL_TEXT},
        {"REASON", "reason", CELL_TEXT},
        {0},
    };
    static const struct column offline[] = {
        {"SUBCLOUD", "subcloud", CELL_TEXT},
        {"HOST", "host", CELL_TEXT},
        {"CERTIFICATE EXPIRES", "expires_at", CELL_TIME},
        {"WARNING", "warning", CELL_TEXT},
        {0},
    };
    record_print(summary, ca);
    if (json_get_text(ca, "error"))
        print_line("The controller keeps trying: %s", json_get_text(ca, "error"));
    print_line("%s", "");
    print_list(roots, json_object_get(ca, "roots"));
    print_hosts("Holding up this phase", waiting, json_object_get(ca, "waiting"));
    print_hosts("Offline", offline, json_object_get(ca, "offline"));
}

static int run_show(struct call *call)
{
    return resource_request(call, "GET", "/ca", NULL, print_ca);
}

/* `context` keeps the latest state of the CA that the controller gave. */
static enum waiting_result look(struct call *call, void *context)
{
    json_t *ca = client_request(call->client, "GET", "/ca", NULL, call->err);
    if (!ca)
        return WAITING_FAILED;
    json_t **latest = context;
    json_decref(*latest);
    *latest = ca;
    const char *phase = json_get_text_or(ca, "phase", "");
    if (text_equal(phase, "idle"))
        return WAITING_DONE;
    int64_t holders = json_get_int(json_object_get(ca, "waiting"), "total", 0);
    progress_show("Phase %s: waiting for %s", phase, count_of((uint64_t)holders, "host").text);
    return WAITING_NOT_YET;
}

static void explain_compromise(void)
{
    print_note("From the phase reissue on, nothing that knows only the old root is let in:");
    print_note("  - Join tokens made before then stop working. Revoke them, and make new ones.");
    print_note("  - Restart each agent that was offline with --join and a new token. It keeps its "
               "key and its host.");
    print_note("  - Give HTTPS clients a new copy of ca.pem from the controller's data folder.");
}

static int run_rotate(struct call *call)
{
    if (waiting_check_flags(call) != 0)
        return EXIT_USAGE;
    bool compromised = json_get_flag(call->flags, "compromised");
    json_t *body = json_pack("{sb}", "compromised", compromised);
    json_t *ca = client_request(call->client, "POST", "/ca/rotate", body, call->err);
    json_decref(body);
    if (!ca)
        return -1;
    if (compromised)
        explain_compromise();

    enum waiting_result result =
        json_get_flag(call->flags, "wait") ? waiting_run(call, look, &ca) : WAITING_DONE;
    if (result != WAITING_FAILED && call->json)
        print_json(ca);
    else if (result != WAITING_FAILED)
        print_ca(ca);
    if (result == WAITING_NOT_YET)
        error_set(call->err, "timed out after %s in the phase %s",
                  duration_text(waiting_timeout_ms(call)).text, json_get_text_or(ca, "phase", ""));
    json_decref(ca);
    if (result == WAITING_DONE)
        return 0;
    return error_prefix(call->err, "the rotation goes on, as `muster ca show` will tell");
}

static const struct flag rotate_flags[] = {
    {"compromised", .help = "the old key may be stolen: let nothing back in by it",
     .type = FLAG_SWITCH},
    {"wait", .help = "until the rotation is complete", .type = FLAG_SWITCH},
    WAITING_TIMEOUT_FLAG,
    {0},
};

const struct command ca_commands[] = {
    {"ca show", NULL, "Show the root CA, and who holds up its rotation", "muster ca show", NULL,
     run_show},
    {"ca rotate", NULL, "Replace the root CA that agents trust", "muster ca rotate --wait",
     rotate_flags, run_rotate},
    {0},
};
