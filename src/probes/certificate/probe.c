/* The probe of the kind `certificate`. Of the key, only whether it matches leaves the host. */
#include "probes/certificate/probe.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "probes/net/chain.h"
#include "probes/net/inquiry.h"
#include "probes/net/trust.h"
#include "sys/clock.h"
#include "sys/file.h"
#include "sys/net.h"
#include "sys/pki.h"

#define FILE_BYTES_MAX (1 << 20)

int certificate_read(const struct root *root, const char *path, struct buf *text, struct error *err)
{
    struct error cause;
    FILE *file = root_read(root, path, &cause);
    if (!file && cause.kind == ERROR_NOT_FOUND)
        return 0;
    if (!file) {
        *err = cause;
        return -1;
    }
    int rc = fd_read_all(fileno(file), FILE_BYTES_MAX, text, err);
    fclose(file);
    return rc < 0 ? error_prefix(err, "%.400s", path) : 0;
}

/* A server with several certificates chooses by the name that it is asked for. */
static json_t *server_name_among(json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (name && !net_is_ip_address(name))
            return name[0] == '*' ? json_sprintf("muster%s", name + 1) : json_text(name);
    }
    return NULL;
}

json_t *certificate_ask_service(const struct probe_context *context, json_t *input, const char *ca,
                                int64_t timeout_ms, struct error *err)
{
    struct probe_context hurried = *context;
    hurried.deadline_ms = clock_mono_ms() + timeout_ms;
    json_t *question =
        json_pack("{ss so so*}", "address", json_get_text(input, "address"), "ca", json_text(ca),
                  "server_name", server_name_among(json_object_get(input, "names")));
    struct inquiry_outcome outcome = inquiry_run(tls_probe.network, &hurried, question);
    json_decref(question);
    if (!outcome.facts)
        *err = outcome.err;
    return outcome.facts;
}

char *certificate_reload_note(const struct probe_context *context, json_t *input)
{
    const char *path = json_get_text_or(input, "cert_file", "");
    return xasprintf("%s/unreloaded-%.16s", context->state, digest_of(path, strlen(path)).hex);
}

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

static bool is_key_of(const X509 *leaf, const char *pem)
{
    struct error ignored;
    EVP_PKEY *key = pki_key_parse(pem, &ignored);
    bool matches = key && X509_check_private_key(leaf, key) == 1;
    EVP_PKEY_free(key);
    ERR_clear_error();
    return matches;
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
                              "key_matches", is_key_of(leaf, key), "names_match",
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

static json_t *look(const struct probe_context *context, json_t *input, struct error *err)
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

static void watch(json_t *input, struct trail *trail)
{
    trail_add(trail, json_get_text_or(input, "cert_file", ""));
    trail_add(trail, json_get_text_or(input, "key_file", ""));
}

const struct probe certificate_probe = {
    .kind = "certificate",
    .watch = watch,
    .look = look,
    .fix = certificate_fix,
};
