/* A UDP pulse. Signed again it gives the same bytes, and then no bit of it can be changed. */
#include "link/wire/datagram.h"

#include "fuzz.h"

void fuzz(struct input input)
{
    static EVP_MAC_CTX *mac;
    mac = mac ? mac : datagram_mac_new(&(struct error){0});
    const unsigned char *given = (const unsigned char *)input.bytes;
    struct datagram datagram;
    if (!datagram_read(given, input.length, &datagram))
        return;

    const struct datagram_key key = {.id = datagram.key_id, .secret = "a test's secret"};
    unsigned char again[DATAGRAM_BYTES_MAX];
    size_t length = datagram_write(again, datagram.network, datagram.counter, &key, mac);
    assert(length == input.length && memcmp(again, given, length - DATAGRAM_MAC_BYTES) == 0);
    assert(datagram_verify(again, length, &key, mac));
    assert(datagram_verify(given, length, &key, mac) == (memcmp(again, given, length) == 0));

    struct rng rng = rng_of(input);
    uint64_t bit = rng_next(&rng) % (8 * length);
    again[bit / 8] ^= (unsigned char)(1U << bit % 8);
    assert(!datagram_verify(again, length, &key, mac));
}
