#include "core/audit/secrets.h"

#include "core/model/state.h"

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

json_t *audit_probe_input(const struct core *core, const struct audit *audit, struct error *err)
{
    json_t *input = audit->binding->input;
    const char *name = json_get_text(input, "credentials");
    if (audit_goes_through_api(audit) && !subcloud_login_secret(core, audit->subcloud, err))
        return NULL;
    if (!name)
        return json_incref(input);
    const struct entry *secret = fleet_entry(&core->fleet.secrets, "secret", name, err);
    if (!secret)
        return NULL;
    json_t *copy = json_copy(input);
    json_object_set(copy, "secret", json_object_get(secret->body, "value"));
    return copy;
}
