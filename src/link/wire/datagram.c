#include "link/wire/datagram.h"

#include <endian.h>
#include <openssl/evp.h>
#include <openssl/ssl.h>
#include <string.h>

#define DATAGRAM_PULSE 1
#define KEY_ID_AT 1
#define COUNTER_AT 9

static const char exporter_label[] = "EXPORTER-muster-pulse-from-agent";

static uint64_t read_number(const unsigned char *data)
{
    uint64_t number;
    memcpy(&number, data, sizeof(number));
    return be64toh(number);
}

static void write_number(unsigned char *out, uint64_t number)
{
    number = htobe64(number);
    memcpy(out, &number, sizeof(number));
}

int datagram_key_derive(SSL *tls, struct datagram_key *key, struct error *err)
{
    unsigned char material[sizeof(key->id) + sizeof(key->secret)];
    if (SSL_export_keying_material(tls, material, sizeof(material), exporter_label,
                                   strlen(exporter_label), NULL, 0, 0) != 1)
        return error_set(err, "cannot derive the key for UDP pulses");
    key->id = read_number(material);
    memcpy(key->secret, material + sizeof(key->id), sizeof(key->secret));
    OPENSSL_cleanse(material, sizeof(material));
    return 0;
}

EVP_MAC_CTX *datagram_mac_new(struct error *err)
{
    EVP_MAC *siphash = EVP_MAC_fetch(NULL, "SIPHASH", NULL);
    EVP_MAC_CTX *mac = siphash ? EVP_MAC_CTX_new(siphash) : NULL;
    EVP_MAC_free(siphash);
    if (!mac)
        error_set(err, "UDP pulses need SipHash, which this machine's OpenSSL does not offer");
    return mac;
}

static bool sign(const unsigned char *data, size_t length, const struct datagram_key *key,
                 EVP_MAC_CTX *mac, unsigned char out[DATAGRAM_MAC_BYTES])
{
    size_t written = 0;
    return EVP_MAC_init(mac, key->secret, sizeof(key->secret), NULL) == 1 &&
           EVP_MAC_update(mac, data, length) == 1 &&
           EVP_MAC_final(mac, out, &written, DATAGRAM_MAC_BYTES) == 1 &&
           written == DATAGRAM_MAC_BYTES;
}

size_t datagram_write(unsigned char out[DATAGRAM_BYTES_MAX], const char *network, uint64_t counter,
                      const struct datagram_key *key, EVP_MAC_CTX *mac)
{
    size_t name_length = strlen(network), length = DATAGRAM_HEADER_BYTES + name_length;
    if (name_length > NAME_LENGTH_MAX)
        return 0;
    out[0] = DATAGRAM_PULSE;
    write_number(out + KEY_ID_AT, key->id);
    write_number(out + COUNTER_AT, counter);
    memcpy(out + DATAGRAM_HEADER_BYTES, network, length - DATAGRAM_HEADER_BYTES);
    return sign(out, length, key, mac, out + length) ? length + DATAGRAM_MAC_BYTES : 0;
}

bool datagram_read(const unsigned char *data, size_t length, struct datagram *datagram)
{
    if (length <= DATAGRAM_HEADER_BYTES + DATAGRAM_MAC_BYTES || length > DATAGRAM_BYTES_MAX ||
        data[0] != DATAGRAM_PULSE)
        return false;
    size_t name_length = length - DATAGRAM_HEADER_BYTES - DATAGRAM_MAC_BYTES;
    datagram->key_id = read_number(data + KEY_ID_AT);
    datagram->counter = read_number(data + COUNTER_AT);
    memcpy(datagram->network, data + DATAGRAM_HEADER_BYTES, name_length);
    datagram->network[name_length] = '\0';
    return strlen(datagram->network) == name_length;
}

bool datagram_verify(const unsigned char *data, size_t length, const struct datagram_key *key,
                     EVP_MAC_CTX *mac)
{
    unsigned char expected[DATAGRAM_MAC_BYTES];
    size_t signed_length = length - sizeof(expected);
    return sign(data, signed_length, key, mac, expected) &&
           CRYPTO_memcmp(expected, data + signed_length, sizeof(expected)) == 0;
}
