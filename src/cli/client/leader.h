/* Choosing among the configured controllers, and noticing when another takes over. With one URL
 * there is no choice, and nothing is asked. */
#ifndef CLI_CLIENT_LEADER_H
#define CLI_CLIENT_LEADER_H
#include "cli/client/survey.h"

struct leader_choice {
    const struct config *config;
    size_t index;               /* Of the chosen URL. */
    struct ready_survey survey; /* If there are several. */
    int64_t look_ms;            /* When to see whether another has taken over. */
    bool is_stale;              /* The next request must choose again. */
};

/* Choose the controller that is ready or, failing that, one that answers. `config` is borrowed. */
int leader_choose(struct leader_choice *choice, const struct config *config, struct error *err);

/* A leader that froze or lost power closes no connection. So begin a watch before each transfer,
 * ask often while it runs, and end the transfer once another controller has taken over. */
void leader_begin_watch(struct leader_choice *choice);
bool leader_is_replaced(struct leader_choice *choice);

/* A request has failed with `err`. Returns whether to repeat it at the URL that is now chosen; if
 * not, `err` may be replaced by every controller's trouble. `answered`: a reply came. */
bool leader_turn_to_another(struct leader_choice *choice, bool answered, bool changes,
                            struct error *err);
#endif
