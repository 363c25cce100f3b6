#include "link/conversation/own_certificate.h"

#include <stdlib.h>

void own_certificate_init(struct own_certificate *own)
{
    *own = (struct own_certificate){.checks = json_object()};
}

void own_certificate_fini(struct own_certificate *own)
{
    json_decref(own->checks);
    free(own->state_problem);
}

json_t *own_certificate_probe(struct own_certificate *own, const struct credentials *credentials,
                              const char *check)
{
    struct pki_dates dates = pki_certificate_dates(credentials->certificate);
    json_t *facts = json_object();
    json_put_int(facts, "from", dates.from_wall_ms);
    json_put_int(facts, "until", dates.until_wall_ms);
    json_put_text(facts, "issuer",
                  pki_common_name(X509_get_issuer_name(credentials->certificate)).text);
    if (own->state_problem)
        json_put_text(facts, "problem", own->state_problem);
    else if (credentials->unsaved)
        json_put_text(facts, "problem", credentials->unsaved);
    else if (!credentials->has_current_signer)
        json_put_text(facts, "problem", "the certificate is not from the current root");
    json_put_flag(own->checks, check, true);
    return facts;
}

void own_certificate_forget(struct own_certificate *own, const char *check)
{
    json_object_del(own->checks, check);
}

void own_certificate_forget_all(struct own_certificate *own)
{
    json_object_clear(own->checks);
}

bool own_certificate_set_problem(struct own_certificate *own, const char *problem)
{
    if (text_equal(problem ? problem : "", own->state_problem ? own->state_problem : ""))
        return false;
    xstrset(&own->state_problem, problem);
    return true;
}
