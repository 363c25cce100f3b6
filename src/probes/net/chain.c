/* OpenSSL stops at the first path that it finds, and a client with a choice does not. So we find
 * the candidates by their names, and have OpenSSL verify each one apart. */
#include "probes/net/chain.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/duration.h"
#include "base/host_form.h"
#include "sys/net.h"
#include "sys/pki.h"

/* A hostile chain could offer more paths than can be walked. The search takes this many served
 * certificates in one path, tries this many issuers in all, and reports this many paths. The rest
 * are not considered. */
#define PATH_LENGTH_MAX 8
#define STEPS_MAX 32
#define PATHS_MAX 8

/* The names in the facts are only for people to read, so the rest are cut off. */
#define NAMES_MAX 5
#define NAME_BYTES_MAX 80
#define SECURITY_LEVEL 1 /* No MD5 or SHA-1 signatures, and no RSA key under 1,024 bits. */

struct path_search {
    STACK_OF(X509) * served;
    X509_STORE_CTX *context;
    STACK_OF(X509) * path; /* From the leaf up. The certificates are borrowed. */
    int steps;
    json_t *paths;
    const char *flaw; /* Why the first candidate path that failed did so. */
    X509 *top;        /* The end of the longest path of served certificates. */
    int top_depth;
    bool namesake; /* A trusted certificate has an issuer's name, but is not that issuer. */
};

static json_t *clean_text(const void *bytes, int length)
{
    char clean[NAME_BYTES_MAX];
    text_clean(clean, sizeof(clean), length > 0 ? bytes : "", length > 0 ? (size_t)length : 0);
    return json_text(clean);
}

/* The common name, else the organization; NULL if it has neither. */
static json_t *short_name(const X509_NAME *name)
{
    int at = X509_NAME_get_index_by_NID(name, NID_commonName, -1);
    if (at < 0)
        at = X509_NAME_get_index_by_NID(name, NID_organizationName, -1);
    if (at < 0)
        return NULL;
    unsigned char *text = NULL;
    int length =
        ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(name, at)));
    json_t *result = clean_text(text, length);
    OPENSSL_free(text);
    return result;
}

static json_t *alternative_name(const GENERAL_NAME *name)
{
    if (name->type != GEN_DNS && name->type != GEN_IPADD)
        return NULL;
    const ASN1_STRING *value = GENERAL_NAME_get0_value(name, NULL);
    const unsigned char *bytes = ASN1_STRING_get0_data(value);
    int length = ASN1_STRING_length(value);
    if (name->type == GEN_DNS)
        return clean_text(bytes, length);
    char text[INET6_ADDRSTRLEN];
    if (length != sizeof(struct in_addr) && length != sizeof(struct in6_addr))
        return NULL;
    int family = length == sizeof(struct in_addr) ? AF_INET : AF_INET6;
    return json_text(inet_ntop(family, bytes, text, sizeof(text)));
}

static json_t *alternative_names(const X509 *certificate)
{
    json_t *list = json_array();
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    for (int i = 0; i < sk_GENERAL_NAME_num(names) && json_array_size(list) < NAMES_MAX; i++)
        json_array_append_new(list, alternative_name(sk_GENERAL_NAME_value(names, i)));
    GENERAL_NAMES_free(names);
    return list;
}

static json_t *name_of(const X509 *certificate)
{
    json_t *name = short_name(X509_get_subject_name(certificate));
    if (name)
        return name;
    json_t *names = alternative_names(certificate);
    name = json_incref(json_array_get(names, 0));
    json_decref(names);
    return name ? name : json_text("unnamed");
}

/* A date that cannot be read counts as long past. */
static int64_t wall_ms_of(const ASN1_TIME *time)
{
    struct tm parts;
    return ASN1_TIME_to_tm(time, &parts) ? max_ms(timegm(&parts), 1) * SECOND_MS : SECOND_MS;
}

/* Narrow the span to the time in which the certificate is valid too. */
static void narrow(json_t *span, const X509 *certificate)
{
    int64_t from_wall_ms = wall_ms_of(X509_get0_notBefore(certificate));
    int64_t until_wall_ms = wall_ms_of(X509_get0_notAfter(certificate));
    if (from_wall_ms > json_get_int(span, "from", 0)) {
        json_put_int(span, "from", from_wall_ms);
        json_put(span, "from_by", name_of(certificate));
    }
    if (until_wall_ms < json_get_int(span, "until", NEVER)) {
        json_put_int(span, "until", until_wall_ms);
        json_put(span, "until_by", name_of(certificate));
    }
}

static void note_path(struct path_search *search, STACK_OF(X509) * verified)
{
    json_t *span = json_object();
    for (int i = 0; i < sk_X509_num(verified); i++)
        narrow(span, sk_X509_value(verified, i));
    json_put(span, "root", name_of(sk_X509_value(verified, sk_X509_num(verified) - 1)));
    if (json_array_size(search->paths) < PATHS_MAX)
        json_array_append(search->paths, span);
    json_decref(span);
}

static void verify_path_to(struct path_search *search, X509 *anchor)
{
    STACK_OF(X509) *anchors = sk_X509_new_null();
    X509_STORE_CTX *context = X509_STORE_CTX_new();
    if (!sk_X509_push(anchors, anchor) || !context ||
        !X509_STORE_CTX_init(context, NULL, sk_X509_value(search->path, 0), search->path))
        abort(); /* Out of memory. */
    X509_STORE_CTX_set0_trusted_stack(context, anchors);
    X509_STORE_CTX_set_purpose(context, X509_PURPOSE_SSL_SERVER);
    X509_STORE_CTX_set_flags(context, X509_V_FLAG_NO_CHECK_TIME | X509_V_FLAG_PARTIAL_CHAIN);
    X509_VERIFY_PARAM_set_auth_level(X509_STORE_CTX_get0_param(context), SECURITY_LEVEL);
    if (X509_verify_cert(context) == 1)
        note_path(search, X509_STORE_CTX_get0_chain(context));
    else if (!search->flaw)
        search->flaw = X509_verify_cert_error_string(X509_STORE_CTX_get_error(context));
    X509_STORE_CTX_free(context);
    sk_X509_free(anchors);
}

static bool may_have_issued(X509 *issuer, X509 *subject)
{
    return X509_check_issued(issuer, subject) == X509_V_OK;
}

static void try_anchors(struct path_search *search, X509 *last)
{
    STACK_OF(X509) *named = X509_STORE_CTX_get1_certs(search->context, X509_get_issuer_name(last));
    for (int i = 0; i < sk_X509_num(named) && search->steps++ < STEPS_MAX; i++) {
        X509 *anchor = sk_X509_value(named, i);
        /* An anchor that is served too has been tried by the step before. */
        bool is_served_too = X509_cmp(anchor, last) == 0;
        if (!is_served_too && may_have_issued(anchor, last))
            verify_path_to(search, anchor);
        else if (!is_served_too)
            search->namesake = true;
    }
    sk_X509_pop_free(named, X509_free);
}

/* An operator may trust the leaf itself. */
static void try_trusted_leaf(struct path_search *search, X509 *leaf)
{
    STACK_OF(X509) *named = X509_STORE_CTX_get1_certs(search->context, X509_get_subject_name(leaf));
    for (int i = 0; i < sk_X509_num(named); i++) {
        if (X509_cmp(sk_X509_value(named, i), leaf) == 0)
            verify_path_to(search, leaf);
    }
    sk_X509_pop_free(named, X509_free);
}

static bool is_on_path(const struct path_search *search, const X509 *certificate)
{
    for (int i = 0; i < sk_X509_num(search->path); i++) {
        if (X509_cmp(sk_X509_value(search->path, i), certificate) == 0)
            return true;
    }
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most PATH_LENGTH_MAX deep. */
static void climb(struct path_search *search, X509 *last)
{
    int depth = sk_X509_push(search->path, last);
    if (depth > search->top_depth) {
        search->top = last;
        search->top_depth = depth;
    }
    try_anchors(search, last);
    for (int i = 1; i < sk_X509_num(search->served) && depth < PATH_LENGTH_MAX; i++) {
        X509 *issuer = sk_X509_value(search->served, i);
        if (!is_on_path(search, issuer) && may_have_issued(issuer, last) &&
            search->steps++ < STEPS_MAX)
            climb(search, issuer);
    }
    sk_X509_pop(search->path);
}

static json_t *describe_dead_end(const struct path_search *search)
{
    json_t *issuer = short_name(X509_get_issuer_name(search->top));
    json_t *end = json_pack("{so so* sb sb si}", "name", name_of(search->top), "issuer", issuer,
                            "self_signed", X509_self_signed(search->top, 0) == 1, "namesake",
                            search->namesake, "depth", search->top_depth);
    if (search->flaw)
        json_put_text(end, "flaw", search->flaw);
    return end;
}

static bool is_for(X509 *leaf, const char *written)
{
    struct error ignored;
    char *name = host_for_tls(written, &ignored);
    if (!name)
        return false;
    int found = net_is_ip_address(name)
                    ? X509_check_ip_asc(leaf, name, 0)
                    : X509_check_host(leaf, name, 0, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS, NULL);
    free(name);
    return found == 1;
}

json_t *chain_examine(STACK_OF(X509) * served, X509_STORE *trusted, const char *name)
{
    X509 *leaf = sk_X509_value(served, 0);
    struct path_search search = {.served = served,
                                 .context = X509_STORE_CTX_new(),
                                 .path = sk_X509_new_null(),
                                 .paths = json_array()};
    if (!search.path || !search.context ||
        !X509_STORE_CTX_init(search.context, trusted, NULL, NULL))
        abort(); /* Out of memory. */
    sk_X509_push(search.path, leaf);
    try_trusted_leaf(&search, leaf);
    sk_X509_pop(search.path);
    climb(&search, leaf);

    json_t *seen = json_pack("{ss so}", "sha256", pki_certificate_fingerprint(leaf).hex, "names",
                             alternative_names(leaf));
    narrow(seen, leaf);
    json_t *facts = json_pack("{so so}", "leaf", seen, "paths", search.paths);
    if (json_array_size(search.paths) == 0)
        json_put(facts, "dead_end", describe_dead_end(&search));
    if (name && !is_for(leaf, name))
        json_put(facts, "not_for", clean_text(name, (int)strlen(name)));
    X509_STORE_CTX_free(search.context);
    sk_X509_free(search.path);
    ERR_clear_error();
    return facts;
}
