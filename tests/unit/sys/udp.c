#include "unit.h"

#include "sys/udp.h"

static bool covers(const char *bound, const char *address)
{
    struct error err;
    union udp_address first, second;
    assert_int_equal(udp_address_read(bound, &first, &err), 0);
    assert_int_equal(udp_address_read(address, &second, &err), 0);
    return udp_address_covers(&first, &second);
}

static void a_wildcard_covers_its_own_port_and_families(NO_STATE)
{
    assert_true(covers("[::]:7441", "192.0.2.1:7441"));
    assert_true(covers("[::]:7441", "[2001:db8::1]:7441"));
    assert_true(covers("0.0.0.0:7441", "192.0.2.1:7441"));
    assert_true(covers("[2001:db8:0::1]:7441", "[2001:DB8::1]:7441"));
    assert_false(covers("[::]:7441", "192.0.2.1:7442"));
    assert_false(covers("0.0.0.0:7441", "[2001:db8::1]:7441"));
    assert_false(covers("192.0.2.1:7441", "192.0.2.2:7441"));
}

static void a_name_is_not_an_address(NO_STATE)
{
    struct error err;
    union udp_address address;
    assert_int_equal(udp_address_read("localhost:7441", &address, &err), -1);
    assert_int_equal(udp_address_read(":7441", &address, &err), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wildcard_covers_its_own_port_and_families),
        cmocka_unit_test(a_name_is_not_an_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
