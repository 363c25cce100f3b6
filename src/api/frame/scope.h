/* The part of the fleet that `select` and `subcloud` ask about, for lists of things that name their
 * place with an entity: alarms and events. */
#ifndef API_FRAME_SCOPE_H
#define API_FRAME_SCOPE_H
#include "api/frame/request.h"

/* The names in "subcloud=S.host=H.network=N"; empty where it has none. */
struct place {
    char subcloud[NAME_LENGTH_MAX + 1];
    char host[NAME_LENGTH_MAX + 1];
};
void place_of_entity(struct place *place, const char *entity);

/* Good until the fleet changes. */
struct scope {
    const struct fleet *fleet;
    const struct selector *selector;
    const char *subcloud;
    const struct subcloud *judged; /* The last one held against the selector, */
    bool selected;                 /* which takes a look at each of its hosts. */
};

struct scope scope_of(const struct request *request);

/* What has been deleted is judged by its names alone. What belongs to no subcloud lies only in the
 * scope of a request that asks for neither. */
bool scope_holds(struct scope *scope, const char *entity);
#endif
