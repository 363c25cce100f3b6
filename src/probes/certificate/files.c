#include "probes/certificate/files.h"

#include <openssl/err.h>
#include <string.h>

#include "base/digest.h"
#include "sys/file.h"
#include "sys/pki.h"

/* Far more than any chain or key. A larger file fails the probe or the fix. */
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

char *certificate_reload_note(const struct probe_context *context, json_t *input)
{
    const char *path = json_get_text_or(input, "cert_file", "");
    return xasprintf("%s/" RELOAD_NOTE_PREFIX "%.16s", context->state,
                     digest_of(path, strlen(path)).hex);
}

bool certificate_has_key(const X509 *leaf, const char *pem)
{
    struct error ignored;
    EVP_PKEY *key = pki_key_parse(pem, &ignored);
    bool matches = key && X509_check_private_key(leaf, key) == 1;
    EVP_PKEY_free(key);
    ERR_clear_error();
    return matches;
}
