/* Subclouds and their alarm counts, under dcmanager's keys. The subclouds must have been numbered
 * (see dcmanager/common/notes.h). */
#ifndef DCMANAGER_ROUTES_SUBCLOUD_VIEWS_H
#define DCMANAGER_ROUTES_SUBCLOUD_VIEWS_H
#include "api/frame/request.h"

json_t *dc_subcloud_view(const struct fleet *fleet, const void *subcloud);

/* For an answer step: list the subclouds of a group, or for NULL those of the fleet. */
int dc_answer_subclouds(struct request *request, const struct group *group, struct buf *out);

route_answer dc_answer_alarms; /* The alarm counts of every subcloud. */
#endif
