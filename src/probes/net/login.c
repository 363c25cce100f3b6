#include "probes/net/login.h"

#include <stdlib.h>
#include <string.h>

#define HTTP_UNAUTHORIZED 401

int login_set_token(struct login *login, const char *token, struct error *err)
{
    size_t length = strlen(token);
    token = text_trim(token, &length);
    if (length == 0 || strcspn(token, "\r\n") < length)
        return error_invalid(err, "the token must be one line of text");
    free(login->header);
    login->header = xasprintf("Authorization: Bearer %.*s", (int)length, token);
    return 0;
}

int login_read_secret(struct login *login, json_t *input, struct error *err)
{
    const char *name = json_get_text(input, "credentials");
    if (!name)
        return 0;
    json_t *secret = json_parse_secret(json_get_text(input, "secret"));
    const char *token = json_get_text(secret, "token"), *user = json_get_text(secret, "username");
    const char *password = json_get_text(secret, "password");
    int rc = 0;
    if (token) {
        rc = login_set_token(login, token, err);
    } else if (user && password) {
        login->user = xstrdup(user);
        login->password = xstrdup(password);
    } else {
        rc = error_invalid(err, "expected JSON with \"token\", or \"username\" and \"password\"");
    }
    json_decref(secret);
    return rc < 0 ? error_prefix(err, "secret %s", name) : 0;
}

void login_apply(struct login *login, struct http_request *request)
{
    login->headers[0] = login->header;
    request->headers = login->headers;
    request->user = login->user;
    request->password = login->password;
    request->certificate = login->certificate;
    request->key = login->key;
}

int login_check_status(const struct login *login, long status, struct error *err)
{
    if (status == HTTP_UNAUTHORIZED && (login->header || login->user || login->certificate))
        return error_as(err, ERROR_DENIED, "the server rejected the credentials (status 401)");
    return 0;
}

void login_fini(struct login *login)
{
    char *texts[] = {login->header, login->user, login->password, login->certificate, login->key};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        if (texts[i])
            explicit_bzero(texts[i], strlen(texts[i]));
        free(texts[i]);
    }
    *login = (struct login){0};
}
