/* The agent's wall clock beside the controller's: telling the controller the time, and warning in
 * the agent's log when the two are far apart. */
#ifndef LINK_CONVERSATION_CLOCK_WATCH_H
#define LINK_CONVERSATION_CLOCK_WATCH_H
#include "link/conversation/session_config.h"
#include "link/transport/channel.h"

/* {0} is ready for use. */
struct clock_watch {
    /* The wall clock less the monotonic one, when the time was last told. */
    int64_t told_offset_ms;
    bool is_off; /* The log has been warned. */
};

/* Put the time into a message that is about to be sent. */
void clock_watch_tell(struct clock_watch *watch, json_t *message);

/* Send "clock" if the wall clock has been set since the time was last told. A link can last for
 * months, so a clock that is set right must not wait for the next hello. */
void clock_watch_tell_if_set(struct clock_watch *watch, struct channel *channel);

void clock_watch_compare(struct clock_watch *watch, const struct session_config *config,
                         int64_t their_wall_ms);
#endif
