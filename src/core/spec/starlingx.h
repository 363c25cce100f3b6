/* What an operator may declare for StarlingX subclouds alone: an issuer, and the options of a
 * fix.
 *
 * The options say how a subcloud is to carry out a fix on its own hosts. The core checks them,
 * stores them with the rollout and hands them to the adapter, which alone acts on them.
 *
 *   hosts_at_once        worker hosts that it may update together
 *   parallel_storage     whether it may do so with storage hosts too
 *   instance_action      "migrate" or "stop-start": what happens to a host's virtual machines
 *   alarm_restrictions   "relaxed" or "strict": which alarms keep it from starting
 *   root_subject         of the root CA that it makes, as "C=CA O=Example CN=root"
 *   root_expiry          the day on which that root CA ends, as "2035-01-31" */
#ifndef CORE_SPEC_STARLINGX_H
#define CORE_SPEC_STARLINGX_H
#include "checks/check.h"
#include "core/spec/subcloud_spec.h"

/* The name of the secret with the CA that signs the subcloud's intermediate, or NULL. */
const char *starlingx_issuer(const struct subcloud_spec *spec);

/* Whether the kind's fix, through a subcloud's API, signs with that issuer. */
bool starlingx_needs_issuer(const struct check_kind *kind);

/* Whether the kind needs an issuer, and the subcloud has none. */
bool starlingx_lacks_issuer(const struct check_kind *kind, const struct subcloud_spec *spec);

/* The schema of a rollout's `site_options`, and the `check` of its `site_options_by_subcloud`. */
extern const struct field starlingx_option_fields[];
int starlingx_options_read_by_subcloud(json_t **value, struct error *err);

/* Parse a `root_expiry` into the time at which that day starts in UTC. */
int starlingx_options_read_day(const char *day, int64_t *wall_ms, struct error *err);
#endif
