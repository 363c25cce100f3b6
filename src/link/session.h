/* The dialling end of the agent link, for muster-agent and for each agent of muster-swarm. It joins
 * if need be, greets, pulses, notices a dead link, and redials for ever. */
#ifndef LINK_SESSION_H
#define LINK_SESSION_H
#include "link/conversation/session_config.h"

struct session *session_new(const struct session_config *config);
void session_free(struct session *session); /* Accepts NULL. Calls no handler. */

/* Before an answer: say whether any change of the check's facts would be noticed at once. */
void session_set_watched(struct session *session, const char *check, bool watched);

/* An answer to anything but a check's latest request on the present link is dropped. */
void session_answer(struct session *session, const char *check, uint64_t request, json_t *facts);
void session_answer_error(struct session *session, const char *check, uint64_t request,
                          const char *error_class, const char *error);

/* Something that the check looks at has changed. The handler `probe` may be called at once. */
void session_notice_change(struct session *session, const char *check);

/* These four messages are dropped while the session is offline. The controller then asks for a
 * fix's answer again, but the caller must repeat the others. */
void session_answer_fix(struct session *session, const struct fix_answer *answer);
void session_fetch(struct session *session, const struct fetch_request *request);
void session_sign(struct session *session, const char *fix_id, const char *csr);
void session_answer_lease(struct session *session, const struct lease_answer *answer);

/* Make a new connection beside the link, unless one is under way. If it gets through, the handler
 * `reached` is called. It is given up when the link is lost, and by session_hang_up_aside(). */
void session_dial_aside(struct session *session);
void session_hang_up_aside(struct session *session);

/* Drop the link without a word and dial again, as a host does that has rebooted. */
void session_redial(struct session *session);

/* Write the credentials and the controllers' addresses again, if their files have been lost. The
 * outcome, which may come later, sets or clears the problem below. */
void session_restore_files(struct session *session);

/* Say why the agent's next start would find no credentials, or NULL if it would find them. Such a
 * problem fails the check of the agent's certificate. */
void session_set_state_problem(struct session *session, const struct error *why);
bool session_has_state_problem(const struct session *session);

int64_t session_download_rate(const struct session *session); /* Bytes a second; 0: no limit. */
#endif
