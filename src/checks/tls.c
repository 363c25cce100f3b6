/* The kind `tls`. Input: {"address", "server_name", "starttls", "ca"}. The facts are those of
 * chain.h, and the "starttls" that the probe has used. */
#include "checks/chain.h"
#include "checks/kinds.h"
#include "checks/validate.h"

static const struct field fields[] = {
    {.name = "address", .flags = FIELD_REQUIRED | FIELD_INPUT, .max = NAME_LENGTH_MAX + 8},
    {.name = "server_name", .flags = FIELD_INPUT, .max = NAME_LENGTH_MAX},
    {.name = "starttls",
     .type = FIELD_WORD,
     .flags = FIELD_INPUT,
     .words = (const char *const[]){"smtp", "imap", "ldap", "postgres", NULL}},
    CHAIN_CA_FIELD,
    {.name = "warn_before", .type = FIELD_DURATION},
    {0},
};

static int check_address(const char *address, struct error *err)
{
    return endpoint_check(address, err) < 0 ? error_within(err, "address") : 0;
}

static int validate(json_t *spec, struct error *err)
{
    const char *address = json_get_text(spec, "address");
    return text_has_variable(address) ? 0 : check_address(address, err);
}

static int bind(json_t *spec, struct error *err)
{
    return check_address(json_get_text(spec, "address"), err);
}

static void judge(json_t *spec, json_t *facts, int64_t wall_ms, struct verdict *verdict)
{
    /* An older agent passes over the key, and may have found a server that speaks TLS at once. */
    if (!text_equal(json_get_text(facts, "starttls"), json_get_text(spec, "starttls"))) {
        verdict_give(verdict, STATUS_UNKNOWN,
                     "unsupported: this agent does not know `starttls`; upgrade it");
        return;
    }
    chain_judge(facts, json_get_duration_ms(spec, "warn_before", CHAIN_WARN_BEFORE_MS), wall_ms,
                verdict);
}

const struct check_kind tls_kind = {
    .name = "tls",
    .fields = fields,
    .places = CHECK_ON_AGENT | CHECK_ON_CONTROLLER,
    .validate = validate,
    .bind = bind,
    .judge = judge,
    .restorable_facts = chain_restorable_facts,
};
