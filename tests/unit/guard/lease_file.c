/* The lease's file, as a power cut or a long hook may leave it. */
#include "guard/lease_file.h"

#include <unistd.h>

#include "scratch.h"

static struct lease_file lease;
static struct error err;

static void save(int64_t boots, bool durable)
{
    assert_int_equal(lease_file_open(&lease, scratch, &err), 0);
    lease.state = TRIAL_RUNNING;
    lease.boots = boots;
    assert_int_equal(lease_file_save(&lease, durable, &err), 0);
    lease_file_close(&lease);
}

static int64_t saved_boots(void)
{
    assert_int_equal(lease_file_open(&lease, scratch, &err), 0);
    int64_t boots = lease.state == TRIAL_RUNNING ? lease.boots : -1;
    lease_file_close(&lease);
    return boots;
}

/* Damage the slot that holds this count. */
static void tear(int64_t boots)
{
    char *script = xasprintf("LC_ALL=C sed -i 's/\"boots\":%d,/\"boots\":9,/' lease", (int)boots);
    shell(script);
    free(script);
}

static void a_torn_save_leaves_the_durable_one_before_it(NO_STATE)
{
    assert_int_equal(lease_file_open(&lease, scratch, &err), -1);
    assert_int_equal(err.kind, ERROR_NOT_FOUND);
    assert_int_equal(lease_file_prepare(scratch, &err), 0);
    assert_int_equal(saved_boots(), -1);
    long size = shell("wc -c < lease");

    save(1, true);
    save(2, true);
    save(3, false);
    save(4, false);
    assert_int_equal(saved_boots(), 4);
    tear(4);
    assert_int_equal(saved_boots(), 2);
    save(5, false);
    save(6, true);
    tear(6);
    tear(5);
    assert_int_equal(saved_boots(), 2);
    assert_int_equal(shell("wc -c < lease"), size);
}

static void a_hook_that_does_not_fit_is_refused(NO_STATE)
{
    assert_int_equal(lease_file_prepare(scratch, &err), 0);
    save(1, true);
    assert_int_equal(lease_file_open(&lease, scratch, &err), 0);
    lease.after = json_pack("[o]", json_sprintf("%40000s", ""));
    lease.boots = 2;
    assert_int_equal(lease_file_save(&lease, true, &err), -1);
    assert_non_null(strstr(err.text, "`after` is too long"));
    lease_file_close(&lease);
    assert_int_equal(saved_boots(), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_torn_save_leaves_the_durable_one_before_it),
        scratch_test(a_hook_that_does_not_fit_is_refused),
    };
    json_setup();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
