/* Drafting `muster rollout undo`: a rollout that puts back what another has changed, at the pace
 * and with the hooks and gates of that one. It has no waves and no soak: it goes back to what is
 * known. */
#ifndef CORE_DRAFT_UNDO_DRAFT_H
#define CORE_DRAFT_UNDO_DRAFT_H
#include "core/model/rollout.h"
#include "core/record/change.h"

/* The record of a rollout that undoes `source`, from a request with an optional `select`, and `now`
 * to ignore maintenance windows; or NULL.
 */
json_t *undo_draft_record(const struct rollout *source, json_t *written, struct error *err);

/* Whether the step has changed its target, or may be about to. */
bool undo_draft_concerns(const struct step *source);

/* A new list [{target, why}] of the draft's targets that cannot be undone. */
json_t *undo_draft_lacking(const struct core *core, const struct rollout *draft);

/* Refuse a draft that can undo nothing, and say why. Returns -1. */
int undo_draft_refuse(const struct core *core, const struct rollout *draft, struct error *err);

/* Add the record that stops the rollout which the draft undoes. */
void undo_draft_stop_source(const struct core *core, const struct rollout *draft,
                            struct change *change);
#endif
