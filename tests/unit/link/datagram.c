#include "unit.h"

#include <openssl/evp.h>
#include <string.h>

#include "link/wire/datagram.h"

static const struct datagram_key key = {.id = 0x0102030405060708, .secret = "0123456789abcdef"};

/* The MAC is what `openssl mac -macopt key:0123456789abcdef SIPHASH` gives for the rest. */
static const unsigned char wire[] =
    "\1\1\2\3\4\5\6\7\10\0\0\0\0\0\0\1\2mgmt"
    "\x1b\x3a\x36\x97\x9e\x45\xea\x2e\xb1\xa9\x71\x03\x2c\xc9\xa7\x1d";

static void the_bytes_are_those_of_the_protocol(NO_STATE)
{
    struct error err;
    struct datagram datagram;
    unsigned char data[DATAGRAM_BYTES_MAX];
    EVP_MAC_CTX *mac = datagram_mac_new(&err);
    size_t length = datagram_write(data, "mgmt", 258, &key, mac);
    assert_int_equal(length, sizeof(wire) - 1);
    assert_memory_equal(data, wire, length);

    assert_true(datagram_read(data, length, &datagram));
    assert_int_equal(datagram.key_id, key.id);
    assert_int_equal(datagram.counter, 258);
    assert_string_equal(datagram.network, "mgmt");
    assert_false(datagram_verify(data, length, &(struct datagram_key){.id = key.id}, mac));
    assert_true(datagram_verify(data, length, &key, mac));
    EVP_MAC_CTX_free(mac);
}

static void the_longest_name_fits_and_no_longer_one(NO_STATE)
{
    struct error err;
    struct datagram datagram;
    unsigned char data[DATAGRAM_BYTES_MAX + 1] = {0};
    char name[NAME_LENGTH_MAX + 2] = {0};
    memset(name, 'n', NAME_LENGTH_MAX + 1);
    EVP_MAC_CTX *mac = datagram_mac_new(&err);
    assert_int_equal(datagram_write(data, name, 1, &key, mac), 0);
    assert_int_equal(datagram_write(data, name + 1, 1, &key, mac), DATAGRAM_BYTES_MAX);
    assert_false(datagram_read(data, DATAGRAM_BYTES_MAX + 1, &datagram));
    assert_true(datagram_read(data, DATAGRAM_BYTES_MAX, &datagram));
    assert_string_equal(datagram.network, name + 1);
    EVP_MAC_CTX_free(mac);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bytes_are_those_of_the_protocol),
        cmocka_unit_test(the_longest_name_fits_and_no_longer_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
