/* Trying the installed programs, with copies of the real worker and of one of its libraries. */
#include "agent/installed_programs.h"

#include <time.h>

#include "scratch.h"

static struct installed_programs programs;
static json_t *started;
static struct error err;

static void look_for_libraries_in(const char *folder)
{
    char *path = xasprintf("%s/%s", scratch, folder);
    setenv("LD_LIBRARY_PATH", path, 1);
    free(path);
}

static int check(void)
{
    return installed_programs_check(&programs, started, &err);
}

static void programs_are_run_again_only_after_a_change(NO_STATE)
{
    shell("cp " WORKER_PATH " worker; ln -s worker worker-full; mkdir lib bad;"
          "cp $(ldd worker | grep -o '/.*libjansson[^ ]*') lib; echo >bad/$(ls lib)");
    char *worker = xasprintf("%s/worker", scratch);
    programs.worker = worker;
    started = json_object();
    look_for_libraries_in("lib");
    wait_until(check() == 0 && json_object_size(started) == 2);

    /* No agent's environment changes, but this shows that nothing is run. */
    look_for_libraries_in("bad");
    assert_int_equal(check(), 0);
    look_for_libraries_in("lib");

    /* A wrapper is run each time, since nothing tells what it starts. */
    shell("rm worker-full; printf '#!/bin/sh\\ntest ! -e $0.broken' >worker-full;"
          "chmod +x worker-full");
    time_t written = time(NULL);
    wait_until(time(NULL) > written + 1);
    assert_int_equal(check(), 0);
    shell("touch worker-full.broken");
    assert_int_equal(check(), -1);
    assert_non_null(strstr(err.text, "/worker-full no longer starts"));

    shell("cp bad/* lib");
    for (int tries = 0; tries < 2; tries++) {
        assert_int_equal(check(), -1);
        assert_non_null(strstr(err.text, "/worker no longer starts"));
    }
    unsetenv("LD_LIBRARY_PATH");
    json_decref(started);
    free(worker);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(programs_are_run_again_only_after_a_change, scratch_make,
                                        scratch_remove),
    };
    json_setup();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
