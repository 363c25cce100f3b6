/* How a network probe proves who it is to an HTTP server. No error here quotes a secret. */
#ifndef PROBES_NET_LOGIN_H
#define PROBES_NET_LOGIN_H
#include "base/json.h"
#include "http/client.h"

/* A login owns its texts. {0} is no login. */
struct login {
    char *header; /* For a token. */
    char *user, *password;
    char *certificate, *key; /* PEM. */
    const char *headers[2];
};

/* Take the secret that the input's `credentials` names, if it names one. */
int login_read_secret(struct login *login, json_t *input, struct error *err);

/* White space around the token is dropped. */
int login_set_token(struct login *login, const char *token, struct error *err);

/* The request borrows from the login. */
void login_apply(struct login *login, struct http_request *request);

/* Fail with ERROR_DENIED if the server rejected this login. */
int login_check_status(const struct login *login, long status, struct error *err);

void login_fini(struct login *login);
#endif
