/* The guard is a copy of muster-worker alone, so its build of the table must lack no way back. */
#include "probes/table.h"
#include "scratch.h"

const struct probe *light_probe_find(const char *name);
int light_probes_recover(const struct probe_context *context, struct error *err);

#define LIGHT_WORKER
#define probe_find light_probe_find
#define probes_recover light_probes_recover
#include "probes/table.c" /* NOLINT(bugprone-suspicious-include) */
#undef probe_find

static void the_light_worker_can_recover_and_undo_every_kind(NO_STATE)
{
    for (size_t i = 0; i < ARRAY_LEN(probes); i++) {
        const struct probe *light = &probes[i], *full = probe_find(light->kind);
        if (light->recover != full->recover || light->undo_check != full->undo_check ||
            light->undo_restore != full->undo_restore ||
            light->undo_restart != full->undo_restart ||
            light->undo_runs_once != full->undo_runs_once)
            fail_msg("the way back of the kind %s needs the full worker", light->kind);
    }
    assert_non_null(light_probe_find("command")->fix); /* For the hooks. */
    assert_null(light_probe_find("patch")->fix);       /* This is indeed the light table. */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_light_worker_can_recover_and_undo_every_kind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
