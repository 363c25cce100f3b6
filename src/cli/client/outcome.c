#include "cli/client/outcome.h"

#include <errno.h>
#include <string.h>

static int explain_no_connection(const struct transfer_outcome *outcome, struct error *err)
{
    const struct config *config = outcome->config;
    long cause = 0;
    curl_easy_getinfo(outcome->curl, CURLINFO_OS_ERRNO, &cause);
    if (cause == EACCES)
        return error_as(err, ERROR_DENIED,
                        "no permission to use %s; run this as musterd's user, or set MUSTER_URL "
                        "to the API's address",
                        outcome->url);
    return error_as(err, ERROR_UNAVAILABLE,
                    "cannot reach the controller at %s: %s; check that musterd is running, and "
                    "the URL in %s",
                    outcome->url, cause ? strerror((int)cause) : outcome->curl_error,
                    config->url_origin);
}

int outcome_explain_failure(const struct transfer_outcome *outcome, bool changes, struct error *err)
{
    const struct config *config = outcome->config;
    const char *cause =
        outcome->curl_error[0] ? outcome->curl_error : curl_easy_strerror(outcome->code);
    switch (outcome->code) {
    case CURLE_COULDNT_CONNECT:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
        return explain_no_connection(outcome, err);
    case CURLE_URL_MALFORMAT:
        return error_invalid(err, "the URL in %s is malformed: %s", config->url_origin, cause);
    case CURLE_PEER_FAILED_VERIFICATION:
        return error_as(err, ERROR_DENIED,
                        "the certificate of %s is not trusted (%s); set MUSTER_CA to this "
                        "controller's CA certificate, and use an address that it advertises",
                        outcome->url, cause);
    case CURLE_SSL_CACERT_BADFILE:
        return error_invalid(err,
                             "cannot read a CA certificate from %s; set MUSTER_CA to a PEM file",
                             config->ca ? config->ca : "the system's store");
    case CURLE_SSL_CONNECT_ERROR:
        return error_as(
            err, ERROR_UNAVAILABLE,
            "no TLS connection to %s (%s); on a loopback address the API speaks http://",
            outcome->url, cause);
    case CURLE_ABORTED_BY_CALLBACK:
        return error_as(
            err, ERROR_UNAVAILABLE, "another controller has taken over from %s; %s", outcome->url,
            changes ? "the change may have been made, so look before repeating it" : "ask again");
    case CURLE_WRITE_ERROR:
        return error_set(err, "the reply from %s exceeds the limit of %zu MiB", outcome->url,
                         REPLY_BYTES_MAX >> 20);
    default:
        return error_as(err, ERROR_UNAVAILABLE, "no answer from %s (%s); %s", outcome->url, cause,
                        changes
                            ? "the change may have been made, so look before repeating it"
                            : "check musterd's log, and that this is its API's port and scheme");
    }
}

static enum error_kind kind_of_status(long status)
{
    switch (status) {
    case 400:
    case 413:
    case 422:
        return ERROR_INVALID;
    case 401:
    case 403:
        return ERROR_DENIED;
    case 404:
        return ERROR_NOT_FOUND;
    case 409:
        return ERROR_CONFLICT;
    case 429:
    case 502:
    case 503:
    case 504:
        return ERROR_UNAVAILABLE;
    default:
        return ERROR_FAILED;
    }
}

json_t *outcome_read_reply(const struct transfer_outcome *outcome, struct error *err)
{
    const struct config *config = outcome->config;
    long status = 0;
    curl_easy_getinfo(outcome->curl, CURLINFO_RESPONSE_CODE, &status);
    json_t *reply = json_loadb(buf_text(outcome->body), outcome->body->length, 0, NULL);
    if (status / 100 == 2 && json_is_object(reply))
        return reply;

    const char *detail = json_get_text(reply, "detail");
    const char *pointer = json_get_text_or(reply, "pointer", "");
    enum error_kind kind = kind_of_status(status);
    if (!detail)
        error_as(err, kind,
                 "%s answered HTTP %ld, but not as Muster's API does; check the URL in %s",
                 outcome->url, status, config->url_origin);
    else if (kind == ERROR_DENIED)
        error_as(err, kind, "%s (the token came from %s)", detail, config->token_origin);
    else
        error_as(err, kind, "%s", detail);
    text_clean(err->pointer, sizeof(err->pointer), pointer, strlen(pointer));
    json_decref(reply);
    return NULL;
}
