/* A session's own certificate: taking a new one, keeping it, and reporting on it. */
#include "link/session_state.h"

json_t *session_trusted_roots(const struct session *session)
{
    const struct credentials *credentials = session->config.credentials;
    const struct token *token = session->config.token;
    json_t *roots = credentials->roots ? json_copy(credentials->roots) : json_array();
    /* The way back after a compromised root. A token left in a unit file must not revive one. */
    if (token && !credentials_has_dropped(credentials, &token->authority))
        json_array_append_new(roots, json_text(token->authority.hex));
    return roots;
}

static int take_renewal(struct session *session, const json_t *message, struct error *err)
{
    struct credentials *credentials = session->config.credentials;
    bool was_unsaved = credentials->unsaved != NULL;
    if (credentials_renew(credentials, message, session->config.token, err) < 0)
        return -1;
    if (credentials->unsaved && !was_unsaved)
        session_report(session, true, "%s; going on from memory", credentials->unsaved);
    if (json_get_text(message, "certificate"))
        session_report(
            session, false, "renewed the certificate, until %s",
            time_text(pki_certificate_dates(credentials->certificate).until_wall_ms).text);
    return 0;
}

static void notice_change(struct session *session)
{
    const char *check;
    json_t *unused;
    json_object_foreach(session->certificate_checks, check, unused)
        session_notice_change(session, check);
}

int session_on_renew(void *context, json_t *message, struct error *err)
{
    struct session *session = context;
    if (take_renewal(session, message, err) < 0)
        return -1;
    if (session->state == SESSION_GREETING) {
        session_redial(session);
        return 0;
    }
    json_t *renewed = message_new("renewed");
    json_put_flag(renewed, "unsaved", session->config.credentials->unsaved != NULL);
    channel_send(session->channel, renewed);
    notice_change(session);
    return 0;
}

int session_restore_files(struct session *session, struct error *err)
{
    const struct credentials *credentials = session->config.credentials;
    int restored = credentials_restore(credentials, err);
    if (restored < 0)
        return -1;
    if (restored)
        session_report(session, true,
                       "the identity in %s was deleted or damaged, and has been written again; to "
                       "remove it, stop the agent first",
                       credentials->folder);
    known_controllers_restore(&session->controllers, credentials);
    return 0;
}

void session_set_state_problem(struct session *session, const char *problem)
{
    if (text_equal(problem ? problem : "", session->state_problem ? session->state_problem : ""))
        return;
    xstrset(&session->state_problem, problem);
    if (problem)
        session_report(session, true, "%s; will keep trying", problem);
    notice_change(session);
}

void session_probe_certificate(struct session *session, const struct session_probe *probe)
{
    const struct credentials *credentials = session->config.credentials;
    struct pki_dates dates = pki_certificate_dates(credentials->certificate);
    json_t *facts = json_object();
    json_put_int(facts, "from", dates.from_wall_ms);
    json_put_int(facts, "until", dates.until_wall_ms);
    json_put_text(facts, "issuer",
                  pki_common_name(X509_get_issuer_name(credentials->certificate)).text);
    if (session->state_problem)
        json_put_text(facts, "problem", session->state_problem);
    else if (credentials->unsaved)
        json_put_text(facts, "problem", credentials->unsaved);
    else if (!credentials->has_current_signer)
        json_put_text(facts, "problem", "the certificate is not from the current root");
    json_put_flag(session->certificate_checks, probe->check, true);
    session_answer(session, probe->check, probe->request, facts);
    json_decref(facts);
}
