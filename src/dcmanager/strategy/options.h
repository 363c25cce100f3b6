/* The options of `dcmanager strategy-config`, and what they mean for a rollout. The default row is
 * in a note of its own. A subcloud that differs has a row in its own note. */
#ifndef DCMANAGER_STRATEGY_OPTIONS_H
#define DCMANAGER_STRATEGY_OPTIONS_H
#include "core/core.h"

#define DC_OPTIONS_NOTE "dc-options"

/* Each returns a borrowed row, or NULL if none was set. */
json_t *dc_options_default(const struct fleet *fleet);
json_t *dc_options_own(const struct fleet *fleet, const char *subcloud);

/* Refuse a row with options that only VIM can honour, unless the subcloud is a polled one. */
int dc_options_check_one(const struct subcloud *subcloud, const json_t *row, struct error *err);

/* As dc_options_check_one(), for each of these subclouds (the keys) and the row that it uses. */
int dc_options_check(const struct fleet *fleet, const json_t *subclouds, struct error *err);

/* Give a rollout's request what the rows say of these subclouds (the keys). Each polled subcloud
 * also gets the options in `shared`. */
void dc_options_put(const struct fleet *fleet, json_t *subclouds, json_t *shared, json_t *request);
#endif
