/* How a polled subcloud is to carry out a fix on its own hosts. The core checks these options,
 * stores them with the rollout and hands them to the adapter, which alone acts on them.
 *
 *   hosts_at_once        worker hosts that it may update together
 *   parallel_storage     whether it may do so with storage hosts too
 *   instance_action      "migrate" or "stop-start": what happens to a host's virtual machines
 *   alarm_restrictions   "relaxed" or "strict": which alarms keep it from starting
 *   root_subject         of the root CA that it makes, as "C=CA O=Example CN=root"
 *   root_expiry          the day on which that root CA ends, as "2035-01-31"
 *
 * A rollout's record may have `site_options`, and `site_options_by_subcloud` for the subclouds that
 * have others in their place. */
#ifndef CORE_SITE_OPTIONS_H
#define CORE_SITE_OPTIONS_H
#include "base/schema.h"

extern const struct field site_option_fields[];

/* The `check` of the field site_options_by_subcloud. */
int site_options_read_by_subcloud(json_t **value, struct error *err);

struct core;
struct rollout;

/* Refuse an option that nothing in a drafted rollout could honour. */
int site_options_check(const struct core *core, const struct rollout *rollout, struct error *err);

/* One subcloud's options, which always include hosts_at_once. */
json_t *site_options_for(const struct rollout *rollout, const char *subcloud);
#endif
