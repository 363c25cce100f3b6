/* A session's own certificate: taking a new one, keeping it, and reporting on it. */
#include "link/session_state.h"

json_t *session_trusted_roots(const struct session *session)
{
    const struct identity *identity = session->config.identity;
    const struct token *token = session->config.token;
    json_t *roots = identity->roots ? json_copy(identity->roots) : json_array();
    /* The way back after a compromised root. A token left in a unit file must not revive one. */
    if (token && !identity_has_dropped(identity, &token->authority))
        json_array_append_new(roots, json_text(token->authority.hex));
    return roots;
}

static int take_renewal(struct session *session, const json_t *message, struct error *err)
{
    struct identity *identity = session->config.identity;
    bool was_unsaved = identity->unsaved != NULL;
    if (identity_renew(identity, message, session->config.token, err) < 0)
        return -1;
    if (identity->unsaved && !was_unsaved)
        session_report(session, true, "%s; going on from memory", identity->unsaved);
    if (json_get_text(message, "certificate"))
        session_report(session, false, "renewed the certificate, until %s",
                       time_text(pki_certificate_dates(identity->certificate).until_wall_ms).text);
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
    json_put_flag(renewed, "unsaved", session->config.identity->unsaved != NULL);
    channel_send(session->channel, renewed);
    notice_change(session);
    return 0;
}

int session_restore_files(struct session *session, struct error *err)
{
    const struct identity *identity = session->config.identity;
    int restored = identity_restore(identity, err);
    if (restored < 0)
        return -1;
    if (restored)
        session_report(session, true,
                       "the identity in %s was deleted or damaged, and has been written again; to "
                       "remove it, stop the agent first",
                       identity->folder);
    directory_restore(&session->directory, identity);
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
    const struct identity *identity = session->config.identity;
    struct pki_dates dates = pki_certificate_dates(identity->certificate);
    json_t *facts = json_object();
    json_put_int(facts, "from", dates.from_wall_ms);
    json_put_int(facts, "until", dates.until_wall_ms);
    json_put_text(facts, "issuer",
                  pki_common_name(X509_get_issuer_name(identity->certificate)).text);
    if (session->state_problem)
        json_put_text(facts, "problem", session->state_problem);
    else if (identity->unsaved)
        json_put_text(facts, "problem", identity->unsaved);
    else if (!identity->has_current_signer)
        json_put_text(facts, "problem", "the certificate is not from the current root");
    json_put_flag(session->certificate_checks, probe->check, true);
    session_answer(session, probe->check, probe->request, facts);
    json_decref(facts);
}
