#include "core/audit/secrets.h"

#include "core/model/state.h"
#include "core/spec/bound_spec.h"
#include "core/spec/conceal.h"

const struct entry *subcloud_login_secret(const struct core *core, const struct subcloud *subcloud,
                                          struct error *err)
{
    const char *name = json_get_text(subcloud->spec.json, "credentials");
    if (!name || !subcloud->spec.address) {
        error_invalid(err, "the subcloud has no `%s`; give it one",
                      name ? "address" : "credentials");
        return NULL;
    }
    return fleet_entry(&core->fleet.secrets, "secret", name, err);
}

bool audit_goes_through_api(const struct audit *audit)
{
    return subcloud_is_polled(audit->subcloud) && audit->check->spec.places & CHECK_THROUGH_API &&
           !audit_credentials(audit);
}

json_t *audit_spec_in_full(const struct audit *audit, enum secret_form form, struct error *err)
{
    const struct check_spec *check = &audit->check->spec;
    json_t *kept = binding_spec(audit->binding);
    if (kept && !check->has_secret && !check->variables.template &&
        !json_get_flag(kept, CHECK_CONTENT))
        return json_incref(kept);
    struct target_info target = fleet_target_info(audit->subcloud, audit->host);
    return bound_spec_new(check, &target, form, err);
}

json_t *audit_facts_for_fix(const struct audit *audit)
{
    const struct binding *binding = audit->binding;
    return facts_are_concealed(&audit->facts) && binding_key(binding)
               ? reveal_digests(facts_value(&audit->facts), binding_spec(binding),
                                binding_key(binding))
               : json_incref(facts_value(&audit->facts));
}

static json_t *input_in_clear(const struct audit *audit, struct error *err)
{
    json_t *spec = audit_spec_in_full(audit, SECRETS_IN_CLEAR, err);
    json_t *input = spec ? check_input_of(binding_kind(audit->binding), spec) : NULL;
    json_decref(spec);
    return input;
}

json_t *audit_probe_input(const struct core *core, const struct audit *audit, struct error *err)
{
    const char *name = audit_credentials(audit);
    const struct entry *secret = NULL;
    if ((audit_goes_through_api(audit) && !subcloud_login_secret(core, audit->subcloud, err)) ||
        (name && !(secret = fleet_entry(&core->fleet.secrets, "secret", name, err))))
        return NULL;

    json_t *input = check_input_of(binding_kind(audit->binding), binding_spec(audit->binding));
    if (secret) {
        json_object_set(input, "secret", json_object_get(secret->body, "value"));
    } else if (json_get_flag(input, CHECK_HAS_SECRET)) {
        json_decref(input);
        return input_in_clear(audit, err);
    }
    return input;
}
