#include "cli/client/config.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/schema.h"
#include "base/url_scheme.h"
#include "cli/client/relative_path.h"
#include "formats/yaml.h"

#define SYSTEM_FILE "/var/lib/muster/client.yaml"
#define WHITE_SPACE " \t\r\n"

/* An empty variable counts as unset. */
static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* A file that may not be looked at counts as present, so that the error says what is really wrong.
 */
static bool may_exist(const char *path)
{
    return access(path, F_OK) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

static char *find_file(void)
{
    const char *named = variable("MUSTER_CONFIG"), *home = variable("HOME");
    if (named)
        return xstrdup(named);
    char *own = home ? xasprintf("%s/.config/muster/client.yaml", home) : NULL;
    if (own && may_exist(own))
        return own;
    free(own);
    return may_exist(SYSTEM_FILE) ? xstrdup(SYSTEM_FILE) : NULL;
}

static void trim(char *text, const char *trailing)
{
    size_t start = strspn(text, WHITE_SPACE), end = strlen(text);
    while (end > start && strchr(trailing, text[end - 1]))
        end--;
    memmove(text, text + start, end - start);
    text[end - start] = '\0';
}

static bool starts_as_web_url(const char *text)
{
    return url_has_scheme(text, "http") || url_has_scheme(text, "https");
}

static bool is_url(const char *text)
{
    if (!starts_as_web_url(text))
        return text_starts_with(text, CONFIG_UNIX_SCHEME "/");
    const char *host = strchr(text, '/') + strlen("//");
    return !strpbrk(text, "@?#" WHITE_SPACE) && host[strcspn(host, ",/")] != ',';
}

/* A path may contain a comma, so a comma ends a URL only if another URL follows. */
static size_t url_length(const char *text)
{
    for (const char *comma = strchr(text, ','); comma; comma = strchr(comma + 1, ',')) {
        const char *next = comma + 1 + strspn(comma + 1, WHITE_SPACE);
        if (starts_as_web_url(next) || text_starts_with(next, CONFIG_UNIX_SCHEME))
            return (size_t)(comma - text);
    }
    return strlen(text);
}

static int add_urls(struct config *config, const char *text, struct error *err)
{
    for (;; text++) {
        if (config->url_count == CONFIG_URLS_MAX)
            return error_invalid(err, "%s gives more than %d URLs", config->url_origin,
                                 CONFIG_URLS_MAX);
        size_t length = url_length(text);
        char *url = config->urls[config->url_count++] = xstrndup(text, length);
        trim(url, WHITE_SPACE "/");
        if (!is_url(url)) /* Not quoted back: what does not belong in a URL may be a password. */
            return error_invalid(err,
                                 "each URL in %s must look like http://127.0.0.1:7440, "
                                 "https://HOST:7440 or unix:///DIR/api.sock",
                                 config->url_origin);
        text += length;
        if (!*text)
            return 0;
    }
}

static int check_not_empty(json_t **list, struct error *err)
{
    return json_array_size(*list) > 0 ? 0 : error_invalid(err, "must not be empty");
}

static int read_file(struct config *config, const char *path, struct error *err)
{
    static const struct field fields[] = {
        {.name = "url", .type = FIELD_LIST, .flags = FIELD_REQUIRED, .check = check_not_empty},
        {.name = "token"},
        {.name = "ca"},
        {0},
    };
    if (access(path, R_OK) < 0)
        return error_set(err, "cannot read %s: %s; %s, or set MUSTER_URL and MUSTER_TOKEN", path,
                         strerror(errno),
                         errno == EACCES ? "run this as its owner"
                                         : "point MUSTER_CONFIG at musterd's DIR/client.yaml");
    struct yaml_file *file = yaml_file_load(path, err);
    if (!file)
        return -1;
    json_t *values = schema_read(yaml_file_root(file), fields, NULL, err);
    int rc = values ? 0 : yaml_file_blame(file, err);

    const char *ca = json_get_text(values, "ca");
    config->token = xstrdup(json_get_text(values, "token"));
    config->ca = ca ? path_beside(path, ca) : NULL;
    config->url_origin = xstrdup(path);
    config->token_origin = xstrdup(path);
    const json_t *urls = json_object_get(values, "url");
    for (size_t i = 0; rc == 0 && i < json_array_size(urls); i++)
        rc = add_urls(config, json_string_value(json_array_get(urls, i)), err);
    json_decref(values);
    yaml_file_free(file);
    return rc;
}

static int check_token(struct config *config, struct error *err)
{
    if (!config->token)
        return error_invalid(err,
                             "%s gives a URL but there is no token; set MUSTER_TOKEN to yours, or "
                             "to the content of admin.token in musterd's data folder",
                             config->url_origin);
    trim(config->token, WHITE_SPACE);
    for (const char *c = config->token; *c; c++) {
        if (*c <= ' ' || *c > '~')
            return error_invalid(err,
                                 "the token in %s has a space or a stray character; "
                                 "copy it again",
                                 config->token_origin);
    }
    return 0;
}

int config_load(struct config *config, struct error *err)
{
    const char *urls = variable("MUSTER_URL");
    *config = (struct config){0};
    if (urls) {
        config->url_origin = xstrdup("MUSTER_URL");
        if (add_urls(config, urls, err) < 0)
            return -1;
    } else {
        char *path = find_file();
        if (!path)
            return error_set(err, "no controller is configured; set MUSTER_CONFIG to the "
                                  "client.yaml in musterd's data folder, or set MUSTER_URL and "
                                  "MUSTER_TOKEN");
        int rc = read_file(config, path, err);
        free(path);
        if (rc < 0)
            return -1;
    }
    if (variable("MUSTER_TOKEN")) {
        xstrset(&config->token, variable("MUSTER_TOKEN"));
        xstrset(&config->token_origin, "MUSTER_TOKEN");
    }
    if (variable("MUSTER_CA"))
        xstrset(&config->ca, variable("MUSTER_CA"));
    return check_token(config, err);
}

void config_fini(struct config *config)
{
    for (size_t i = 0; i < config->url_count; i++)
        free(config->urls[i]);
    free(config->token);
    free(config->ca);
    free(config->url_origin);
    free(config->token_origin);
    *config = (struct config){0};
}
