#include "world/certificate.h"

#include "checks/certificate.h"
#include "rules/rules.h"

#include "core/link.h"
#include "core/model/state.h"

json_t *certificate_check(void)
{
    return json_pack("{ss ss ss s[s] ss ss ss}", "kind", "certificate", "cert_file", "/cert.pem",
                     "key_file", "/key.pem", "names", "shop.test", "lifetime",
                     duration_text(CERTIFICATE_LIFETIME_MS).text, "interval", "30s", "fix_timeout",
                     duration_text(FIX_TIMEOUT_MS).text);
}

static json_int_t from_wall_ms(const struct certificate *certificate)
{
    return certificate->signed_wall_ms - CERTIFICATE_BACKDATING_MS;
}

static json_int_t until_wall_ms(const struct certificate *certificate)
{
    return certificate->signed_wall_ms + CERTIFICATE_LIFETIME_MS;
}

json_t *certificate_facts(const struct certificate *certificate)
{
    if (!certificate->signed_wall_ms)
        return json_object();
    json_t *leaf = json_pack("{sI sI ss ss ss}", "from", from_wall_ms(certificate), "until",
                             until_wall_ms(certificate), "from_by", "shop.test", "until_by",
                             "shop.test", "sha256", "0");
    return json_pack("{s{so s[O]} sb sb}", "stored", "leaf", leaf, "paths", leaf, "key_matches",
                     true, "names_match", true);
}

bool certificate_renew(struct world *world, struct machine *machine, const char *fix_id)
{
    struct core *core = world->controller.core;
    const struct machine *host = machine->original;
    if (!controller_is_serving(world) || !host->witness.connection ||
        core->writer.state == WRITER_APPLYING)
        return false;
    controller_wake(world);
    if (!link_fix_audit(core, host->witness.connection, fix_id) ||
        !core_trusts_clock(core, world_now(world)))
        return false;
    rules_check_signing(world, host);
    world_trace(world, "%s: gets a certificate", machine->title);
    machine->certificate.signed_wall_ms = world_now(world).wall_ms;
    machine->certificate.issues++;
    return true;
}

bool certificate_is_valid(const struct world *world, const struct certificate *certificate)
{
    return from_wall_ms(certificate) <= world_true_wall_ms(world) &&
           world_true_wall_ms(world) < until_wall_ms(certificate);
}
