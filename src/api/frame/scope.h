/* The part of the fleet that `select` and `subcloud` ask about, for lists of things that name their
 * place with an entity: alarms and events. */
#ifndef API_FRAME_SCOPE_H
#define API_FRAME_SCOPE_H
#include "api/frame/request.h"

/* The names in "subcloud=S.host=H.network=N"; a name that the entity lacks is empty. */
struct entity_names {
    char subcloud[NAME_LENGTH_MAX + 1];
    char host[NAME_LENGTH_MAX + 1];
};
void entity_names_read(struct entity_names *names, const char *entity);

/* A scope is good until the fleet changes. */
struct scope {
    const struct fleet *fleet;
    const struct selector *selector;
    const char *subcloud;
    const struct subcloud *judged; /* The last subcloud that was tried on the selector. */
    bool selected;                 /* The result, kept since it takes a look at every host. */
};

struct scope scope_of(const struct request *request);

/* A subcloud or host that has been deleted is judged by its names alone. An entity of no subcloud
 * is included only if the request has neither `select` nor `subcloud`. */
bool scope_includes(struct scope *scope, const char *entity);
#endif
