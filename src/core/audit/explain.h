/* Why an audit has the status that it has, in words for an operator. */
#ifndef CORE_AUDIT_EXPLAIN_H
#define CORE_AUDIT_EXPLAIN_H
#include "core/model/fleet.h"

extern const char *const cause_names[]; /* "unmanaged", "not-joined"... */

struct explanation {
    enum status status;
    enum cause cause;
    char reason[768];
    /* The stored facts against the present spec, even when they are too old to count: the last
     * known status, and what was expected and seen. Unknown and empty if none bear on it. */
    struct verdict last_known;
    int64_t observed_wall_ms; /* 0 if never. */
    int64_t next_try_wall_ms; /* 0 while one is pending or none can be made. */
};

/* Fill in `out`. Its texts are clean, and fit to be shown. */
void audit_explain(const struct audit *audit, struct instant now, struct explanation *out);

/* The audit that gives a subcloud's check its status: the first, by host, with the same one. */
const struct audit *rollup_deciding_audit(const struct subcloud *subcloud,
                                          const struct rollup *rollup);
#endif
