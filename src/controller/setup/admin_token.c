#include "controller/setup/admin_token.h"

#include <stdlib.h>
#include <string.h>

#include "api/api.h"
#include "base/digest.h"
#include "base/log.h"
#include "core/plan.h"
#include "formats/yaml.h"
#include "sys/file.h"

#define ADMIN_FILE_BYTES_MAX 16384 /* Far above any token. A larger file counts as having none. */

static int save_token(const struct data_folder *folder, const char *token, struct error *err)
{
    char *line = xasprintf("%s\n", token);
    int rc = file_update(folder->admin_token, line, 0600, err);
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
    int rc = file_update(folder->client_config, buf_text(&text), 0600, err);
    buf_fini(&text);
    json_decref(config);
    free(url);
    return rc;
}

int admin_token_save(const struct data_folder *folder, const char *token, struct error *err)
{
    return save_token(folder, token, err) < 0 ? -1 : save_client_config(folder, token, err);
}

int admin_token_plan_reset(const struct core *core, const struct data_folder *folder,
                           struct change *change, struct error *err)
{
    char *token = api_token_new();
    struct digest hash = digest_of(token, strlen(token));
    bool saved = admin_token_save(folder, token, err) == 0;
    free(token);
    return saved ? plan_admin_reset(core, hash.hex, change, err) : -1;
}

bool admin_token_refresh(const struct core *core, const struct data_folder *folder)
{
    struct buf token = {0};
    struct error err;
    bool works = false;
    if (file_read(folder->admin_token, ADMIN_FILE_BYTES_MAX, &token, &err) == 0) {
        buf_truncate(&token, strcspn(buf_text(&token), "\r\n"));
        struct digest hash = digest_of(buf_text(&token), token.length);
        works = user_authenticate(core_fleet(core), hash.hex) != NULL;
    }
    if (works && save_client_config(folder, buf_text(&token), &err) < 0)
        log_warn("%s", err.text);
    buf_fini(&token);
    return works;
}
