/* Judging the chain of certificates that a server presents.
 *
 * A "span" is {"from", "until"} in wall milliseconds, with "from_by" and "until_by" naming the
 * certificates that set them. The facts:
 *   leaf      its own span, with "sha256" and the first few of its "names"
 *   paths     for each verified path to a trusted certificate, whatever the date: the span in which
 *             all of it is valid, and the name of its "root"
 *   dead_end  with no path, the last served certificate: "name", "issuer", "self_signed", "depth"
 *             (1 for the leaf), "namesake" (a trusted CA has that issuer's name but another key),
 *             and optionally the "flaw" that OpenSSL found
 *   not_for   optional: the name asked for, which the leaf does not have */
#ifndef CHECKS_CHAIN_H
#define CHECKS_CHAIN_H
#include "checks/check.h"

/* Room for a system's whole bundle of CAs, within one message to an agent. More is refused. */
#define CHAIN_PEM_BYTES_MAX (1 << 20)
#define CHAIN_WARN_BEFORE_MS (30 * DAY_MS)

/* These check a field of PEM certificates. chain_check_ca() also takes the word "muster". */
int chain_check_pem(json_t **value, struct error *err);
int chain_check_ca(json_t **value, struct error *err);

#define CHAIN_CA_FIELD                                                                   \
    {                                                                                    \
        .name = "ca", .flags = FIELD_INPUT | FIELD_VERBATIM, .max = CHAIN_PEM_BYTES_MAX, \
        .check = chain_check_ca                                                          \
    }

/* Whether a span has its names, and dates that are safe to compute with. */
bool chain_span_is_sound(json_t *json);

struct phrase chain_date_text(int64_t wall_ms);

/* Set the verdict's expiry from the certificate that sets the date, and when that will change. */
void chain_note_expiry(const char *name, int64_t warn_wall_ms, int64_t until_wall_ms,
                       int64_t wall_ms, struct verdict *verdict);

/* Gives the whole verdict. Returns false if the chain has no path, and so is not trusted. */
bool chain_judge(json_t *facts, int64_t warn_before_ms, int64_t wall_ms, struct verdict *verdict);

/* Only whether the chain is trusted, since one address may lead to servers with several leaves. */
json_t *chain_restorable_facts(json_t *spec, json_t *facts);
#endif
