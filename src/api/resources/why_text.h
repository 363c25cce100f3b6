/* The state of a subcloud, host, alarm or audit in plain sentences, for `muster why`. Each function
 * returns a new array of strings. */
#ifndef API_RESOURCES_WHY_TEXT_H
#define API_RESOURCES_WHY_TEXT_H
#include "core/core.h"

json_t *why_text_of_subcloud(const struct subcloud *subcloud, int64_t wall_ms);
json_t *why_text_of_host(const struct core *core, const struct host *host, int64_t wall_ms);
json_t *why_text_of_alarm(const struct alarm *alarm, int64_t wall_ms);

/* `advice` is from audit_undo_advice(), or NULL. */
json_t *why_text_of_audit(const struct audit *audit, const struct explanation *explanation,
                          const char *advice, int64_t wall_ms);
#endif
