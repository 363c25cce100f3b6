#include "core/audit/secrets.h"

#include "core/model/state.h"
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
           !json_get_text(audit->binding->input, "credentials");
}

json_t *audit_spec_in_full(const struct audit *audit, enum secret_form form, struct error *err)
{
    const struct check_spec *check = &audit->check->spec;
    if (audit->binding->spec && !check->has_secret && !check->variables.template)
        return json_incref(audit->binding->spec);
    struct target_info target = fleet_target_info(audit->subcloud, audit->host);
    return binding_spec_in_full(check, &target, form, err);
}

json_t *audit_facts_for_fix(const struct audit *audit)
{
    const struct binding *binding = audit->binding;
    return audit->facts.concealed && binding->key
               ? reveal_digests(audit->facts.value, binding->spec, binding->key)
               : json_incref(audit->facts.value);
}

static json_t *input_in_clear(const struct audit *audit, struct error *err)
{
    json_t *spec = audit_spec_in_full(audit, SECRETS_IN_CLEAR, err);
    json_t *input = spec ? check_input_of(audit->binding->kind, spec) : NULL;
    json_decref(spec);
    return input;
}

json_t *audit_probe_input(const struct core *core, const struct audit *audit, struct error *err)
{
    json_t *input = audit->binding->input;
    const char *name = json_get_text(input, "credentials");
    if (audit_goes_through_api(audit) && !subcloud_login_secret(core, audit->subcloud, err))
        return NULL;
    if (!name)
        return json_get_flag(input, CHECK_HAS_SECRET) ? input_in_clear(audit, err)
                                                      : json_incref(input);
    const struct entry *secret = fleet_entry(&core->fleet.secrets, "secret", name, err);
    if (!secret)
        return NULL;
    json_t *copy = json_copy(input);
    json_object_set(copy, "secret", json_object_get(secret->body, "value"));
    return copy;
}
