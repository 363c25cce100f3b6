/* Sends fixes to one agent and takes their results. A fix has a deadline, so this also accounts for
 * the time that it spends on its way over a thin line. */
#ifndef CONTROLLER_AGENTS_FIX_SENDER_H
#define CONTROLLER_AGENTS_FIX_SENDER_H
#include "controller/connections/connection.h"
#include "core/core.h"

/* Borrows its arguments. */
struct fix_sender *fix_sender_new(struct core *core, struct connection *connection);
void fix_sender_free(struct fix_sender *sender);

/* Carry out an ACTION_FIX. */
void fix_sender_send(struct fix_sender *sender, const struct action *action);

/* Take a "fix_result" message. Fails if that is malformed. */
int fix_sender_take_result(struct fix_sender *sender, const json_t *message, struct error *err);

/* Learn the agent's monotonic clock from a probe's "result" message. Fixes are dated by that clock,
 * so that the agent can tell how long each took to arrive. */
void fix_sender_note_clock(struct fix_sender *sender, const json_t *result, int64_t now_ms);

/* Call it whenever the agent has been heard. If the fix is still leaving, its deadline is put off.
 */
void fix_sender_extend_deadline(struct fix_sender *sender, struct instant now);
#endif
