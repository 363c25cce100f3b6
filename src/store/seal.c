#include "store/seal.h"

#include <openssl/evp.h>
#include <openssl/rand.h>
#include <stdlib.h>
#include <string.h>

#include "base/base64.h"

/* What is stored, in this order, before the ciphertext. */
struct envelope {
    unsigned char nonce[12];
    unsigned char tag[16];
};

bool seal_covers(const char *record_key)
{
    return text_starts_with(record_key, "authority/") || text_starts_with(record_key, "secret/") ||
           text_starts_with(record_key, "user/");
}

/* In place, on an envelope and what follows. Encrypting sets the tag; decrypting checks it. */
static bool run_cipher(const struct seal_key *key, const char *record_key, struct buf *bytes,
                       bool encrypt)
{
    struct envelope *envelope = (struct envelope *)bytes->data;
    unsigned char *text = (unsigned char *)(envelope + 1);
    int length = (int)(bytes->length - sizeof(*envelope)), tag_bytes = sizeof(envelope->tag), done;
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    bool ok =
        cipher &&
        EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, key->bytes, envelope->nonce, encrypt) &&
        EVP_CipherUpdate(cipher, NULL, &done, (const unsigned char *)record_key,
                         (int)strlen(record_key)) &&
        EVP_CipherUpdate(cipher, text, &done, text, length) &&
        (encrypt || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, tag_bytes, envelope->tag)) &&
        EVP_CipherFinal_ex(cipher, text + length, &done) &&
        (!encrypt || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, tag_bytes, envelope->tag));
    EVP_CIPHER_CTX_free(cipher);
    return ok;
}

int seal_close(const struct seal_key *key, const char *record_key, struct buf *text,
               struct error *err)
{
    struct envelope envelope = {0};
    struct buf bytes = {0};
    bool ok = RAND_bytes(envelope.nonce, sizeof(envelope.nonce)) == 1;
    buf_add(&bytes, &envelope, sizeof(envelope));
    buf_add(&bytes, text->data, text->length);
    ok = ok && run_cipher(key, record_key, &bytes, true);
    if (ok) {
        char *sealed = base64_encode(bytes.data, bytes.length);
        buf_truncate(text, 0);
        buf_add_text(text, sealed);
        free(sealed);
    }
    buf_fini(&bytes);
    return ok ? 0 : error_set(err, "OpenSSL cannot encrypt with AES-256-GCM");
}

int seal_open(const struct seal_key *key, const char *record_key, const char *sealed,
              struct buf *out, struct error *err)
{
    struct buf bytes = {0};
    struct error unused;
    size_t head = sizeof(struct envelope);
    bool ok = base64_decode(sealed, &bytes, &unused) == 0 && bytes.length > head &&
              run_cipher(key, record_key, &bytes, false);
    if (ok)
        buf_add(out, bytes.data + head, bytes.length - head);
    buf_fini(&bytes);
    return ok ? 0 : error_as(err, ERROR_CONFLICT, "it is damaged, or sealed under another key");
}
