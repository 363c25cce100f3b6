/* What `dcmanager subcloud add` takes from the bootstrap values, and the login that it keeps. */
#ifndef DCMANAGER_ROUTES_REGISTRATION_H
#define DCMANAGER_ROUTES_REGISTRATION_H
#include "api/frame/request.h"

/* The bootstrap values are parsed on the loop. A longer file gets 400. */
#define DC_VALUES_BYTES_MAX (256 << 10)

/* A location, address or release is kept in the subcloud's note. A longer one gets 400. */
#define DC_LINE_BYTES_MAX 255

/* Add to the form, from its part `bootstrap_values`: name, description, location, admin_password
 * and muster_ca as they are there, `address`, and `network` under the keys that dcmanager shows. */
route_prepare dc_read_bootstrap_values;

/* Set `credentials` in the spec of the new subcloud with this id. `password` may be NULL. */
int dc_login_keep(const struct core *core, int64_t id, const char *password, json_t *spec,
                  struct change *change, struct error *err);

/* Delete the secret that dc_login_keep() made for the subcloud, unless something else uses it. */
int dc_login_forget(const struct core *core, const struct subcloud *subcloud, struct change *change,
                    struct error *err);
#endif
