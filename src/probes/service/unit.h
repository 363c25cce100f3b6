/* Services that systemd runs, seen and restarted through systemctl. */
#ifndef PROBES_SERVICE_UNIT_H
#define PROBES_SERVICE_UNIT_H
#include "base/digest.h"
#include "probes/frame/probe.h"
#include "probes/service/state.h"

int service_find_unit(const struct probe_context *context, const char *unit,
                      struct service_state *state, struct error *err);
int service_reload_units(struct fix_context *context, struct error *err);

/* Run `systemctl VERB -- UNIT` for its effect. */
int service_tell_unit(struct fix_context *context, const char *verb, const char *unit,
                      struct error *err);

/* Run that for the first line that it prints, whatever its exit status. */
int service_ask_unit(const struct probe_context *context, const char *verb, const char *unit,
                     struct phrase *answer, struct error *err);

/* systemd refuses to start a unit that has just died several times, until it is told this. */
void service_forget_failures(const struct probe_context *context, const char *unit);

/* Wait until systemd has started all that belongs to this boot, or until the deadline. */
void service_await_boot(const struct probe_context *context);

/* When systemd last read its unit files again, on the monotonic clock; 0 if it does not say. */
int64_t service_last_reload_us(const struct probe_context *context);

/* Hash the settings in the unit's file and its drop-ins, as they are on the disk. The digest is
 * empty if they cannot be read. */
int service_digest_unit(const struct probe_context *context, const char *unit,
                        struct digest *digest, struct error *err);
#endif
