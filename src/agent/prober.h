/* The agent's side of probing: it runs probes in the worker without ever blocking, and watches the
 * files that they looked at. Probes of one kind that wait together share a worker, as a batch. It
 * knows nothing of the link. */
#ifndef AGENT_PROBER_H
#define AGENT_PROBER_H
#include <event2/event.h>

#include "base/json.h"

struct probe_request {
    uint64_t request;
    const char *check;
    const char *kind;
    json_t *input;
    int64_t timeout_ms;
};

/* Either `facts`, or `error_class` ("timeout", "unsupported", "refused", "failed") and `error`. */
struct probe_answer {
    uint64_t request;
    const char *check;
    json_t *facts;
    bool watched; /* Any change of these facts will lead to a call of `changed`. */
    const char *error_class;
    const char *error;
};

/* The strings are borrowed for the prober's lifetime; the callbacks borrow their arguments. */
struct prober_config {
    struct event_base *loop;
    const char *root;  /* Absolute. */
    const char *state; /* The agent's state folder. */
    const char *subcloud;
    const char *host;
    bool read_only;
    const char *worker; /* Its path, or NULL for the one installed with this program. */

    void (*answered)(void *context, const struct probe_answer *answer);
    void (*changed)(void *context, const char *check); /* Something that it looks at did. */
    void *context;
};

struct prober *prober_new(const struct prober_config *config, struct error *err);

/* Copies the request. It is answered once, by its deadline, unless the check is forgotten or asked
 * for again first. */
void prober_run(struct prober *prober, const struct probe_request *request);

/* Stop probing and watching for one check, or (when the link is lost) for all. */
void prober_forget(struct prober *prober, const char *check);
void prober_forget_all(struct prober *prober);

void prober_free(struct prober *prober); /* Accepts NULL. */
#endif
