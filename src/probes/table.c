#include "probes/table.h"

#include <stdlib.h>
#include <string.h>

#include "probes/certificate/fix.h"
#include "probes/certificate/install.h"
#include "probes/certificate/probe.h"
#include "probes/certificate/reload.h"
#include "probes/command/fix.h"
#include "probes/command/probe.h"
#include "probes/content/probe.h"
#include "probes/directory/fix.h"
#include "probes/directory/probe.h"
#include "probes/file/accounts.h"
#include "probes/file/fix.h"
#include "probes/file/probe.h"
#include "probes/file/undo.h"
#include "probes/frame/reboot.h"
#include "probes/net/http.h"
#include "probes/net/kubernetes.h"
#include "probes/net/tls.h"
#include "probes/package/fix.h"
#include "probes/package/probe.h"
#include "probes/patch/fix.h"
#include "probes/patch/probe.h"
#include "probes/patch/undo.h"
#include "probes/reboot/fix.h"
#include "probes/service/fix.h"
#include "probes/service/probe.h"
#include "probes/sysctl/fix.h"
#include "probes/sysctl/probe.h"
#include "probes/sysctl/stored.h"
#include "probes/updates/fix.h"
#include "probes/updates/probe.h"
#include "probes/user/fix.h"
#include "probes/user/probe.h"

/* muster-worker must start quickly, so it links no libcurl, libssl, libyaml or libarchive. It is
 * given its own build of this file, without the members that are marked FULL_WORKER, and hands any
 * task that needs one of those to muster-worker-full. Only looks and fixes may be marked: the guard
 * is a copy of muster-worker alone, and must be able to recover and undo every kind. */
#ifdef LIGHT_WORKER
#define FULL_WORKER(...)
#else
#define FULL_WORKER(...) __VA_ARGS__
#endif

/* clang-format off */
static const struct probe probes[] = {
    {.kind = "certificate",
     .recover = certificate_recover, .undo_restart = certificate_undo_reload,
     FULL_WORKER(.watch = certificate_watch, .look = certificate_look, .fix = certificate_fix)},
    {.kind = "command", .added_keys = (const char *const[]){"drift_exit", "env", NULL},
     .look = command_look, .fix = command_fix,
     .undo_restore = command_undo, .undo_runs_once = true,
     .starts_programs = true, .runs_commands = command_runs_commands},
    {.kind = "content",
     .look = content_look, .gives_content = true},
    {.kind = "directory",
     .watch = directory_watch, .watch_common = accounts_watch, .is_wholly_watched = true,
     .look = directory_look, .fix = directory_fix,
     .recover = directory_recover},
    {.kind = "file", .added_keys = (const char *const[]){"link", NULL},
     .watch = file_watch, .watch_common = accounts_watch, .is_wholly_watched = true,
     .look = file_look, .fix = file_fix,
     .undo_check = file_check_entry, .undo_restore = file_restore_entry},
    {.kind = "http",
     FULL_WORKER(.network = &http_probe)},
    {.kind = "kube-rootca",
     FULL_WORKER(.watch = kubeconfig_watch, .network = &kube_rootca_probe)},
    {.kind = "kubernetes",
     FULL_WORKER(.watch = kubeconfig_watch, .network = &kubernetes_probe)},
    {.kind = "package",
     .watch_common = package_watch, .is_wholly_watched = true,
     .look = package_look, .fix = package_fix,
     .undo_check = package_undo_check, .undo_restore = package_undo_restore,
     .undo_restart = package_undo_finish, .undo_restart_is_vital = true,
     .starts_programs = true},
    {.kind = "patch",
     .watch = patch_watch, .look = patch_look,
     .recover = patch_recover, .undo_restore = patch_undo_script, .undo_runs_once = true,
     FULL_WORKER(.fix = patch_fix)},
    {.kind = "reboot",
     .fix = reboot_fix, .undo_check = reboot_undo_check},
    {.kind = "service", .added_keys = (const char *const[]){"enabled", "running", NULL},
     .watch = service_watch, .look = service_look, .fix = service_fix,
     .undo_restore = service_undo_restore, .undo_restart = service_undo_restart,
     .starts_programs = true, .runs_commands = service_runs_commands},
    {.kind = "sysctl",
     .watch_common = sysctl_stored_watch, .look = sysctl_look, .fix = sysctl_fix,
     .undo_check = sysctl_undo_check, .undo_restore = sysctl_undo_restore},
    {.kind = "tls",
     FULL_WORKER(.network = &tls_probe)},
    {.kind = "updates", /* What its fix saves is an entry of the kind `package`. */
     .watch = updates_watch, .look = updates_look, .fix = updates_fix,
     .starts_programs = true},
    {.kind = "user",
     .watch = user_watch, .watch_common = accounts_watch, .look = user_look, .fix = user_fix,
     .undo_check = user_undo_check, .undo_restore = user_undo_restore},
};
/* clang-format on */

const struct probe *probe_find(const char *name)
{
    char *copy = xstrdup(name), *keys = copy;
    const char *kind = strsep(&keys, "+");
    const struct probe *probe = NULL;
    for (size_t i = 0; i < ARRAY_LEN(probes); i++) {
        if (text_equal(probes[i].kind, kind))
            probe = &probes[i];
    }
    while (probe && keys) {
        if (!probe->added_keys || text_find(probe->added_keys, strsep(&keys, "+")) < 0)
            probe = NULL;
    }
    free(copy);
    return probe;
}

/* One kind that is stuck must not keep the others half done. The first error is the one kept. */
int probes_recover(const struct probe_context *context, struct error *err)
{
    int rc = 0;
    for (size_t i = 0; i < ARRAY_LEN(probes); i++) {
        struct error later;
        if (probes[i].recover && probes[i].recover(context, rc == 0 ? err : &later) < 0)
            rc = -1;
    }
    return rc;
}
