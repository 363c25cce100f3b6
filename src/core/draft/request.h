/* From what was asked for to a rollout's record: the request is read, its policy fills in what it
 * leaves out, and its checks are chosen and put in order. */
#ifndef CORE_DRAFT_REQUEST_H
#define CORE_DRAFT_REQUEST_H
#include "core/model/rollout.h"

/* The record for a request, not yet pinned; or NULL. `written` has `checks` or `all`, and may have
 * the keys of a policy, select, policy, canary, force, prestage, finalize, plan, and those of
 * starlingx_options.h. With `all`, the record's list of checks may be empty.
 *
 * `for_operator` says that the default policy serves a request that names none. */
json_t *request_read(const struct fleet *fleet, json_t *written, bool for_operator,
                     struct error *err);
#endif
