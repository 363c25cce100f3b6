#include "patchfile/signature.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rsa.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "patchfile/members.h"
#include "patchfile/outer.h"
#include "patchfile/patch_file.h"
#include "sys/file.h"
#include "sys/pki.h"

#define SALT_BYTES 32

/* Signatures are read into memory, and this is room for a key of 32,768 bits. More is refused. */
#define SIGNATURE_BYTES_MAX 4096
/* A shorter RSA key is too weak to trust with root on every host, and is refused. */
#define KEY_BITS_MIN 2048

static const char *const signed_members[] = {METADATA_MEMBER,  SOFTWARE_MEMBER,   "semantics.tar",
                                             "extra.tar",      "pre-start.sh",    "post-start.sh",
                                             "pre-install.sh", "post-install.sh", NULL};
#define SIGNED_COUNT (ARRAY_LEN(signed_members) - 1)

static void begin_member(struct sums *sums)
{
    sums->has_checksum = digest_md5() && EVP_DigestInit_ex(sums->member, digest_md5(), NULL);
}

void sums_init(struct sums *sums)
{
    *sums = (struct sums){.all = digest_start(), .member = EVP_MD_CTX_new()};
    memset(sums->checksum, 0xff, sizeof(sums->checksum));
    begin_member(sums);
}

void sums_add(struct sums *sums, const void *data, size_t length)
{
    digest_add(sums->all, data, length);
    if (sums->has_checksum)
        digest_add(sums->member, data, length);
}

void sums_end_member(struct sums *sums)
{
    if (!sums->has_checksum)
        return;
    unsigned char md5[EVP_MAX_MD_SIZE] = {0};
    EVP_DigestFinal_ex(sums->member, md5, NULL);
    for (size_t i = 0; i < CHECKSUM_BYTES; i++)
        sums->checksum[i] ^= md5[i];
    begin_member(sums);
}

void sums_finish(struct sums *sums)
{
    EVP_DigestFinal_ex(sums->all, sums->sha256, NULL);
    EVP_MD_CTX_free(sums->all);
    EVP_MD_CTX_free(sums->member);
    sums->all = sums->member = NULL;
}

struct phrase sums_checksum_text(const struct sums *sums)
{
    struct phrase text;
    hex_encode(text.text, sums->checksum, CHECKSUM_BYTES);
    size_t zeros = strspn(text.text, "0");
    zeros -= !text.text[zeros];
    memmove(text.text, text.text + zeros, strlen(text.text + zeros) + 1);
    return text;
}

/* What the passes over the archive have found. */
struct member_scan {
    struct sums sums;
    bool present[SIGNED_COUNT];
    size_t summed; /* Those before this one are in the sums, or absent. */
    bool in_order;
    struct buf checksum, signature;
};

static int sum_member(struct outer *outer, struct sums *sums, struct error *err)
{
    ssize_t got;
    while ((got = outer_read(outer, err)) > 0)
        sums_add(sums, outer->chunk, (size_t)got);
    sums_end_member(sums);
    return got < 0 ? -1 : 0;
}

static int keep_member(struct outer *outer, const char *name, struct buf *out, struct error *err)
{
    if (out->data)
        return error_invalid(err, "the patch has %s twice", name);
    buf_add(out, "", 0);
    ssize_t got;
    while ((got = outer_read(outer, err)) > 0) {
        if (out->length + (size_t)got > SIGNATURE_BYTES_MAX)
            return error_invalid(err, "the member %s is too large to be a signature", name);
        buf_add(out, outer->chunk, (size_t)got);
    }
    return got < 0 ? -1 : 0;
}

static int scan_member(struct member_scan *scan, struct outer *outer, const char *name,
                       struct error *err)
{
    if (strcmp(name, CHECKSUM_MEMBER) == 0)
        return keep_member(outer, name, &scan->checksum, err);
    if (strcmp(name, SIGNATURE_MEMBER) == 0)
        return keep_member(outer, name, &scan->signature, err);
    int place = text_find(signed_members, name);
    if (place < 0)
        return 0; /* This member is not signed, so it is never used. */
    if (scan->present[place])
        return error_invalid(err, "the patch has %s twice", name);
    scan->present[place] = true;
    scan->in_order &= (size_t)place >= scan->summed;
    scan->summed = (size_t)place + 1;
    return scan->in_order ? sum_member(outer, &scan->sums, err) : 0;
}

static int scan_archive(struct member_scan *scan, int fd, struct error *err)
{
    struct outer *outer = outer_open(fd, err);
    const char *name = "";
    int rc = outer ? 1 : -1;
    while (rc > 0 && (rc = outer_next(outer, &name, err)) > 0)
        rc = scan_member(scan, outer, name, err) < 0 ? -1 : 1;
    outer_close(outer);
    if (rc < 0)
        return -1;
    if (!scan->present[0] || !scan->present[1])
        return error_invalid(err, "the patch has no %s", signed_members[scan->present[0]]);
    if (!scan->checksum.data || !scan->signature.data)
        return error_invalid(err, "the patch is not signed: its member %s is missing",
                             scan->signature.data ? CHECKSUM_MEMBER : SIGNATURE_MEMBER);
    return 0;
}

/* gzip cannot seek, so members that lie out of order cost a pass each. */
static int sum_in_order(struct member_scan *scan, int fd, struct error *err)
{
    sums_finish(&scan->sums);
    sums_init(&scan->sums);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < SIGNED_COUNT; i++) {
        if (!scan->present[i])
            continue;
        struct outer *outer = outer_open(fd, err);
        rc = outer && outer_seek(outer, signed_members[i], err) == 0
                 ? sum_member(outer, &scan->sums, err)
                 : -1;
        outer_close(outer);
    }
    return rc;
}

static bool set_padding(EVP_PKEY_CTX *context, int padding)
{
    return EVP_PKEY_CTX_set_rsa_padding(context, padding) > 0 &&
           EVP_PKEY_CTX_set_signature_md(context, EVP_sha256()) > 0 &&
           (padding != RSA_PKCS1_PSS_PADDING ||
            EVP_PKEY_CTX_set_rsa_pss_saltlen(context, SALT_BYTES) > 0);
}

static bool was_signed_by(EVP_PKEY *key, int padding, const struct member_scan *scan)
{
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new(key, NULL);
    bool valid = context && EVP_PKEY_verify_init(context) > 0 && set_padding(context, padding) &&
                 EVP_PKEY_verify(context, (const unsigned char *)scan->signature.data,
                                 scan->signature.length, scan->sums.sha256, SHA256_BYTES) == 1;
    EVP_PKEY_CTX_free(context);
    ERR_clear_error();
    return valid;
}

static int compare(struct member_scan *scan, const struct patch_keys *keys, struct error *err)
{
    char *given = scan->checksum.data;
    given[strcspn(given, " \r\n")] = '\0';
    while (given[0] == '0' && given[1])
        given++;
    if (scan->sums.has_checksum && strcasecmp(given, sums_checksum_text(&scan->sums).text) != 0)
        return error_invalid(err, "bad signature: the checksum in the member \"" CHECKSUM_MEMBER
                                  "\" does not match, so the patch was damaged or altered");
    for (size_t i = 0; i < keys->count; i++) {
        if (was_signed_by(keys->keys[i], RSA_PKCS1_PSS_PADDING, scan) ||
            was_signed_by(keys->keys[i], RSA_PKCS1_PADDING, scan))
            return 0;
    }
    return error_invalid(err, "bad signature: no trusted key (--patch-key) made the member "
                              "\"" SIGNATURE_MEMBER "\", or the patch was altered since");
}

int signatures_verify(int fd, const struct patch_keys *keys, struct digest *content,
                      struct error *err)
{
    struct member_scan scan = {.in_order = true};
    sums_init(&scan.sums);
    int rc = scan_archive(&scan, fd, err);
    if (rc == 0 && !scan.in_order)
        rc = sum_in_order(&scan, fd, err);
    sums_finish(&scan.sums);
    if (rc == 0)
        rc = compare(&scan, keys, err);
    hex_encode(content->hex, scan.sums.sha256, SHA256_BYTES);
    buf_fini(&scan.checksum);
    buf_fini(&scan.signature);
    return rc;
}

int signature_make(EVP_PKEY *key, const struct sums *sums, struct buf *out, struct error *err)
{
    unsigned char signature[SIGNATURE_BYTES_MAX];
    size_t length = sizeof(signature);
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new(key, NULL);
    bool made = context && EVP_PKEY_sign_init(context) > 0 &&
                set_padding(context, RSA_PKCS1_PSS_PADDING) &&
                EVP_PKEY_sign(context, signature, &length, sums->sha256, SHA256_BYTES) > 0;
    EVP_PKEY_CTX_free(context);
    if (!made)
        return pki_error(err, "cannot sign");
    buf_add(out, signature, length);
    return 0;
}

/* Takes over `key`, which may be NULL. */
static EVP_PKEY *if_fit(EVP_PKEY *key, const char *path, const char *wanted, struct error *err)
{
    ERR_clear_error();
    if (key && EVP_PKEY_is_a(key, "RSA") && EVP_PKEY_get_bits(key) >= KEY_BITS_MIN)
        return key;
    if (key)
        error_invalid(err, "%s: patches are signed with an RSA key of at least %d bits", path,
                      KEY_BITS_MIN);
    else
        error_invalid(err, "%s holds no %s in PEM", path, wanted);
    EVP_PKEY_free(key);
    return NULL;
}

static BIO *open_pem(const char *path, struct error *err)
{
    struct buf pem = {0};
    BIO *source = file_read(path, PKI_PEM_BYTES_MAX, &pem, err) == 0 ? BIO_new(BIO_s_mem()) : NULL;
    if (source) {
        BIO_set_flags(source, BIO_FLAGS_NONCLEAR_RST);
        BIO_write(source, buf_text(&pem), (int)pem.length);
    }
    buf_fini(&pem);
    return source;
}

EVP_PKEY *signing_key_load(const char *path, struct error *err)
{
    BIO *source = open_pem(path, err);
    if (!source)
        return NULL;
    EVP_PKEY *key = PEM_read_bio_PrivateKey(source, NULL, NULL, NULL); /* May ask for a password. */
    BIO_free(source);
    return if_fit(key, path, "private key", err);
}

int patch_keys_add(struct patch_keys *keys, const char *path, struct error *err)
{
    BIO *source = open_pem(path, err);
    if (!source)
        return -1;
    char no_password[] = "";
    X509 *certificate = PEM_read_bio_X509(source, NULL, NULL, no_password);
    BIO_reset(source);
    EVP_PKEY *key = certificate ? X509_get_pubkey(certificate)
                                : PEM_read_bio_PUBKEY(source, NULL, NULL, no_password);
    X509_free(certificate);
    BIO_free(source);
    key = if_fit(key, path, "public key or certificate", err);
    if (!key)
        return -1;
    keys->keys = xreallocarray(keys->keys, keys->count + 1, sizeof(EVP_PKEY *));
    keys->keys[keys->count++] = key;
    return 0;
}

void patch_keys_fini(struct patch_keys *keys)
{
    for (size_t i = 0; i < keys->count; i++)
        EVP_PKEY_free(keys->keys[i]);
    free(keys->keys);
    *keys = (struct patch_keys){0};
}
