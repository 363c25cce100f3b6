/* Patches and their hosts, laid out as sw-patch does, for the eyes and scripts that know it. */
#ifndef CLI_VIEWS_PATCH_VIEW_H
#define CLI_VIEWS_PATCH_VIEW_H
#include "base/json.h"

void patch_print_query(json_t *patches);
void patch_print_hosts(json_t *hosts);
void patch_print_details(json_t *patch);
#endif
