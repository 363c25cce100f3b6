#include "sys/tls_guard.h"

#include <errno.h>
#include <openssl/ssl.h>

/* NOLINTBEGIN(readability-non-const-parameter): the signature is OpenSSL's. */
static long refuse_reads(BIO *bio, int operation, const char *data, size_t length, int number,
                         long long_number, int result, size_t *done)
{
    (void)data, (void)length, (void)number, (void)long_number, (void)done;
    if (operation != BIO_CB_READ)
        return result;
    BIO_clear_retry_flags(bio);
    errno = EPROTO;
    return -1;
}
/* NOLINTEND(readability-non-const-parameter) */

/* The count is kept as a place in this array, in the one pointer that a BIO holds for us. */
static char tally[TLS_HANDSHAKE_MESSAGES_MAX];

static void count_message(int sent, int version, int type, const void *message, size_t length,
                          SSL *tls, void *argument)
{
    (void)version, (void)message, (void)length, (void)argument;
    if (sent || type != SSL3_RT_HANDSHAKE)
        return;
    BIO *source = SSL_get_rbio(tls);
    char *mark = BIO_get_callback_arg(source);
    if (mark == tally + sizeof(tally))
        BIO_set_callback_ex(source, refuse_reads);
    else
        BIO_set_callback_arg(source, (mark ? mark : tally) + 1);
}

void tls_guard(SSL_CTX *context)
{
    SSL_CTX_set_msg_callback(context, count_message);
}
