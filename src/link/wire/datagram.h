/* A pulse as a UDP datagram. Does no I/O. */
#ifndef LINK_WIRE_DATAGRAM_H
#define LINK_WIRE_DATAGRAM_H
#include <openssl/types.h>

#include "base/text.h"

#define DATAGRAM_HEADER_BYTES 17
#define DATAGRAM_MAC_BYTES 16
#define DATAGRAM_BYTES_MAX (DATAGRAM_HEADER_BYTES + NAME_LENGTH_MAX + DATAGRAM_MAC_BYTES)

/* The key that signs pulses. Both ends derive it from their TLS connection, and only its id is
 * sent. */
struct datagram_key {
    uint64_t id;
    unsigned char secret[16];
};

struct datagram {
    uint64_t key_id;
    uint64_t counter;
    char network[NAME_LENGTH_MAX + 1];
};

/* The key for pulses from the agent, once the handshake is over. */
int datagram_key_derive(SSL *tls, struct datagram_key *key, struct error *err);

/* Scratch space for the two calls that take it, good for any key. EVP_MAC_CTX_free() ends it. */
EVP_MAC_CTX *datagram_mac_new(struct error *err);

/* Returns the length, or 0 if the name is too long or OpenSSL fails. */
size_t datagram_write(unsigned char out[DATAGRAM_BYTES_MAX], const char *network, uint64_t counter,
                      const struct datagram_key *key, EVP_MAC_CTX *mac);

/* False if the bytes have not the form of a pulse. Believe nothing in it until it is verified. */
bool datagram_read(const unsigned char *data, size_t length, struct datagram *datagram);

/* Whether bytes that datagram_read() has accepted were signed with `key`. */
bool datagram_verify(const unsigned char *data, size_t length, const struct datagram_key *key,
                     EVP_MAC_CTX *mac);
#endif
