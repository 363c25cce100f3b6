#include "unit.h"

#include <stdlib.h>
#include <unistd.h>

#include "sys/net.h"

static void expect_split(const char *address, const char *expected_host, uint16_t expected_port)
{
    struct error err;
    char *host;
    uint16_t port;
    assert_int_equal(net_split(address, &host, &port, &err), 0);
    assert_string_equal(host, expected_host);
    assert_int_equal(port, expected_port);
    free(host);
}

static void an_address_is_a_host_and_a_port(NO_STATE)
{
    expect_split("example.org:65535", "example.org", 65535);
    expect_split("[::1]:0", "::1", 0);
    expect_split(":7441", "", 7441);

    static const char *const bad[] = {"",       "7441",  "a:",     "a:65536",    "a:-1",
                                      "::1:80", "[::1]", "[::1:1", "http://a:1", "a b:1"};
    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        struct error err;
        char *host;
        uint16_t port;
        assert_int_equal(net_split(bad[i], &host, &port, &err), -1);
        assert_contains(err.text, "HOST:PORT");
    }
}

static void a_listener_tells_its_port_and_keeps_it(NO_STATE)
{
    struct error err;
    int fd = net_listen("127.0.0.1:0", &err);
    assert_true(fd >= 0 && net_is_loopback(fd));
    char *address = net_local_address(fd);
    assert_int_equal(net_listen(address, &err), -1);
    assert_contains(err.text, address);
    assert_contains(err.text, "in use");
    free(address);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_address_is_a_host_and_a_port),
        cmocka_unit_test(a_listener_tells_its_port_and_keeps_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
