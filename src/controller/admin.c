#include "controller/admin.h"

#include <stdlib.h>
#include <string.h>

#include "api/api.h"
#include "base/log.h"
#include "core/plan.h"
#include "formats/yaml.h"
#include "sys/file.h"

#define ADMIN_FILE_BYTES_MAX 16384

/* Writes nothing if the file is right, so that an ordinary start needs no room for it. */
static int save(const char *path, const char *text, struct error *err)
{
    struct buf old = {0};
    struct error unreadable;
    bool same = file_read(path, ADMIN_FILE_BYTES_MAX, &old, &unreadable) == 0 &&
                text_equal(buf_text(&old), text);
    buf_fini(&old);
    return same ? 0 : file_replace(path, text, strlen(text), 0600, err);
}

static int save_token(const struct data_folder *folder, const char *token, struct error *err)
{
    char *line = xasprintf("%s\n", token);
    int rc = save(folder->admin_token, line, err);
    free(line);
    return rc;
}

static int save_client_config(const struct data_folder *folder, const char *token,
                              struct error *err)
{
    char *url = xasprintf("unix://%s", folder->socket);
    json_t *config = json_object();
    json_put_text(config, "url", url);
    json_put_text(config, "token", token);
    struct buf text = {0};
    yaml_write(&text, config);
    int rc = save(folder->client_config, buf_text(&text), err);
    buf_fini(&text);
    json_decref(config);
    free(url);
    return rc;
}

static int plan_reset(struct write *write, const struct core *core, struct change *change,
                      struct error *err)
{
    struct admin_reset *reset = CONTAINER_OF(write, struct admin_reset, write);
    return plan_admin_reset(core, reset->token_sha256.hex, change, err);
}

static void finish_reset(struct write *write, const struct error *err)
{
    struct admin_reset *reset = CONTAINER_OF(write, struct admin_reset, write);
    reset->finished = true;
    reset->failed = err != NULL;
    if (err)
        reset->err = *err;
}

int admin_reset_begin(struct admin_reset *reset, struct core *core,
                      const struct data_folder *folder, struct error *err)
{
    char *token = api_token_new();
    *reset = (struct admin_reset){
        .write = {.plan = plan_reset, .done = finish_reset},
        .token_sha256 = digest_of(token, strlen(token)),
    };
    bool saved = save_token(folder, token, err) == 0 && save_client_config(folder, token, err) == 0;
    free(token);
    return saved ? writer_submit(core, &reset->write, err) : -1;
}

bool admin_refresh_files(const struct core *core, const struct data_folder *folder)
{
    struct buf token = {0};
    struct error err;
    bool works = false;
    if (file_read(folder->admin_token, ADMIN_FILE_BYTES_MAX, &token, &err) == 0) {
        buf_truncate(&token, strcspn(buf_text(&token), "\r\n"));
        struct digest hash = digest_of(buf_text(&token), token.length);
        works = user_authenticate(&core->fleet, hash.hex) != NULL;
    }
    if (works && save_client_config(folder, buf_text(&token), &err) < 0)
        log_warn("%s", err.text);
    buf_fini(&token);
    return works;
}
