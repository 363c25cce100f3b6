/* muster-worker: runs probes or a fix for the agent, and is the guard. */
#include <openssl/crypto.h>

#include "guard/saved_worker.h"
#include "worker/guard.h"
#include "worker/serve.h"

/* This worker uses no cipher, and listing them all takes longer than a common probe's own work. The
 * saved copy must not read openssl.cnf: the step may have broken that, or a module that it names.
 */
static void set_up_libcrypto(void)
{
    uint64_t config = saved_worker_is_this_process() ? OPENSSL_INIT_NO_LOAD_CONFIG : 0;
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ADD_ALL_CIPHERS | OPENSSL_INIT_NO_ATEXIT | config, NULL);
}

int main(int argc, char **argv)
{
    const struct worker_variant light = {.is_full = false};
    json_setup();
    set_up_libcrypto();
    int status = argc == 3 ? guard_serve(argv[0], argv[1], argv[2]) : -1;
    return status >= 0 ? status : serve_agent(&light, argc, argv);
}
