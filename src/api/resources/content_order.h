/* What the API asks of the controller when it needs the content of files on a host. */
#ifndef API_RESOURCES_CONTENT_ORDER_H
#define API_RESOURCES_CONTENT_ORDER_H
#include "base/json.h"

/* It lives inside the caller's own struct, which must last until it is answered or cancelled. */
struct content_order {
    uint64_t link_id;
    json_t *input; /* Of the probe in probes/content/probe.h. Borrowed; it must not change. */
    int64_t timeout_ms;

    /* Called once, from the loop: with the agent's answer, which is borrowed and may hold anything,
     * or else with `err`. */
    void (*answered)(struct content_order *order, json_t *answer, const struct error *err);
};
#endif
