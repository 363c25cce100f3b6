/* What a draft would cost and risk, going by stored facts: its reboots, its downloads, and what
 * could not be undone. */
#ifndef CORE_DRAFT_EFFECTS_H
#define CORE_DRAFT_EFFECTS_H
#include "core/model/rollout.h"

/* Put into a dry run: reboots, reboots_if_needed (both count hosts), download_bytes, and
 * cannot_undo: [{name, why}], where a name is a check's or a target's. Notes go into `notes`.
 *
 * The core cannot see how large a stored file is. So it also puts unsized_files: {HASH: downloads},
 * which whoever has the store adds to download_bytes. */
void effects_describe(const struct core *core, const struct rollout *draft, json_t *preview,
                      json_t *notes);
#endif
