#include "probes/certificate/probe.h"

#include <openssl/x509v3.h>
#include <stdlib.h>
#include <unistd.h>

#include "probes/certificate/files.h"
#include "probes/certificate/served.h"
#include "probes/net/chain.h"
#include "probes/net/trust.h"
#include "sys/clock.h"
#include "sys/net.h"
#include "sys/pki.h"

static bool has_name(X509 *leaf, const char *name)
{
    const unsigned literally = X509_CHECK_FLAG_NO_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT;
    return net_is_ip_address(name) ? X509_check_ip_asc(leaf, name, 0) == 1
                                   : X509_check_host(leaf, name, 0, literally, NULL) == 1;
}

static bool has_exactly(X509 *leaf, json_t *names)
{
    GENERAL_NAMES *own = X509_get_ext_d2i(leaf, NID_subject_alt_name, NULL, NULL);
    bool same = sk_GENERAL_NAME_num(own) == (int)json_array_size(names);
    GENERAL_NAMES_free(own);
    for (size_t i = 0; same && i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        same = name && has_name(leaf, name);
    }
    return same;
}

static json_t *describe_files(json_t *input, const char *certificate, const char *key,
                              X509_STORE *trusted)
{
    struct error ignored;
    X509 *leaf = pki_certificate_parse(certificate, &ignored);
    if (!leaf)
        return json_object();
    STACK_OF(X509) *chain = sk_X509_new_null();
    if (!sk_X509_push(chain, leaf))
        abort(); /* Out of memory. */
    json_t *facts = json_pack("{so sb sb}", "stored", chain_examine(chain, trusted, NULL),
                              "key_matches", certificate_has_key(leaf, key), "names_match",
                              has_exactly(leaf, json_object_get(input, "names")));
    sk_X509_pop_free(chain, X509_free);
    return facts;
}

static json_t *look_at_files(const struct root *root, json_t *input, struct error *err)
{
    struct buf certificate = {0}, key = {0};
    struct trust_cache *cache = trust_cache_new();
    X509_STORE *trusted = trust_get(cache, json_get_text_or(input, OWN_CA_KEY, ""), err);
    json_t *facts = NULL;
    if (trusted &&
        certificate_read(root, json_get_text_or(input, "cert_file", ""), &certificate, err) == 0 &&
        certificate_read(root, json_get_text_or(input, "key_file", ""), &key, err) == 0)
        facts = describe_files(input, buf_text(&certificate), buf_text(&key), trusted);
    X509_STORE_free(trusted);
    trust_cache_free(cache);
    buf_fini(&certificate);
    buf_fini(&key);
    return facts;
}

/* A service that is down or hangs must not hide the files: it may need them in order to start. */
static void look_at_service(const struct probe_context *context, json_t *input, json_t *facts)
{
    struct error err;
    json_t *served = certificate_ask_service(context, input, json_get_text(input, OWN_CA_KEY),
                                             (context->deadline_ms - clock_mono_ms()) / 2, &err);
    if (served)
        json_put(facts, "served", served);
    else
        json_put_text(facts, "unreachable", err.text);
}

json_t *certificate_look(const struct probe_context *context, json_t *input, struct error *err)
{
    json_t *facts = look_at_files(&context->root, input, err);
    if (facts && json_get_text(input, "address")) {
        look_at_service(context, input, facts);
    } else if (facts) {
        char *note = certificate_reload_note(context, input);
        json_put_flag(facts, "unreloaded", access(note, F_OK) == 0);
        free(note);
    }
    return facts;
}

void certificate_watch(json_t *input, struct watch_list *watches)
{
    watch_list_add(watches, json_get_text_or(input, "cert_file", ""));
    watch_list_add(watches, json_get_text_or(input, "key_file", ""));
}
