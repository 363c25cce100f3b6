/* Why a host is not available, in words for an operator. Its alarms use the same sentences, so a
 * degraded or failed host cannot lack either. */
#ifndef CORE_HEALTH_REASONS_H
#define CORE_HEALTH_REASONS_H
#include "core/model/fleet.h"

/* What ails the host: a new array of sentences. A host that is not available has at least one. */
json_t *health_reasons(const struct core *core, const struct host *host);

/* How long a host of the subcloud may be silent before it counts as HEARING_MISSING, or as
 * HEARING_LOST. */
struct phrase health_silence_allowed(const struct subcloud *subcloud, enum hearing hearing);

/* A sentence, to be freed, on a track that has trouble or on an audit that is out of sync. */
char *health_describe_track(const struct host *host, const struct track *track);
char *health_describe_drift(const struct core *core, const struct audit *audit);
#endif
