/* A rollout's options for StarlingX subclouds (spec/starlingx.h). Its record may have
 * `site_options`, and `site_options_by_subcloud` for the subclouds that have others in their
 * place. */
#ifndef CORE_ROLLOUT_STARLINGX_OPTIONS_H
#define CORE_ROLLOUT_STARLINGX_OPTIONS_H
#include "core/model/rollout.h"

/* Refuse an option that nothing in a drafted rollout could honour. */
int starlingx_options_validate(const struct core *core, const struct rollout *rollout,
                               struct error *err);

/* A new object with one subcloud's options, which always include hosts_at_once. */
json_t *starlingx_options_for(const struct rollout *rollout, const char *subcloud);
#endif
