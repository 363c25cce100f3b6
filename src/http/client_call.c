/* One call, from its options to its outcome. */
#include <errno.h>
#include <fcntl.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "http/client_private.h"
#include "sys/clock.h"
#include "sys/tls_guard.h"

#define HEAD_BYTES_MAX 65536

void http_call_cancel(struct http_call *call)
{
    if (!call)
        return;
    list_remove(&call->link);
    call_stop_waiting(call);
    curl_multi_remove_handle(call->client->multi, call->curl);
    curl_easy_cleanup(call->curl);
    curl_slist_free_all(call->headers);
    curl_slist_free_all(call->resolved);
    curl_slist_free_all(call->detour);
    X509_STORE_free(call->trusted);
    event_free(call->deadline);
    curl_mime_free(call->form);
    if (call->upload)
        fclose(call->upload);
    buf_fini(&call->response.body);
    free(call->response.header);
    free(call->kept_header);
    free(call->address);
    free(call);
}

void call_fail(struct http_call *call, const struct error *err)
{
    http_done *done = call->done;
    void *context = call->context;
    http_call_cancel(call);
    done(context, NULL, err);
}

static void explain(const struct http_call *call, CURLcode code, struct error *err)
{
    const char *cause = call->curl_error[0] ? call->curl_error : curl_easy_strerror(code);
    long errnum = 0;
    switch (code) {
    case CURLE_COULDNT_CONNECT:
        curl_easy_getinfo(call->curl, CURLINFO_OS_ERRNO, &errnum);
        error_as(err, ERROR_UNAVAILABLE, "cannot connect to %s: %s", call->address,
                 call->socket_errno ? strerror(call->socket_errno)
                 : errnum           ? strerror((int)errnum)
                                    : cause);
        err->errnum = call->socket_errno;
        break;
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
        error_set(err, "%s does not speak HTTP: %s", call->address, cause);
        break;
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_PARTIAL_FILE:
        error_as(err, ERROR_UNAVAILABLE, "no answer from %s: %s", call->address, cause);
        break;
    case CURLE_WRITE_ERROR:
        if (call->head_bytes > HEAD_BYTES_MAX)
            error_set(err, "the head of the reply from %s is too long", call->address);
        else
            error_set(err, "the reply from %s is longer than %s", call->address,
                      count_of(call->reply_bytes_max, "byte").text);
        break;
    case CURLE_PEER_FAILED_VERIFICATION:
        error_set(err, "the certificate of %s is not trusted: %s", call->address, cause);
        break;
    case CURLE_SSL_CACERT_BADFILE:
        error_invalid(err, "the CA is not a PEM certificate");
        break;
    case CURLE_SSL_CERTPROBLEM:
        error_invalid(err, "the client certificate is unusable: %s", cause);
        break;
    default:
        error_set(err, "%s: %s", call->address, cause);
    }
}

void call_finish(struct http_call *call, CURLcode code)
{
    if (code != CURLE_OK) {
        struct error err;
        explain(call, code, &err);
        call_fail(call, &err);
        return;
    }
    struct http_call ended = *call;
    curl_easy_getinfo(call->curl, CURLINFO_RESPONSE_CODE, &ended.response.status);
    call->response = (struct http_response){0};
    http_call_cancel(call);
    ended.done(ended.context, &ended.response, NULL);
    buf_fini(&ended.response.body);
    free(ended.response.header);
}

void http_call_describe_wait(const struct http_call *call, struct error *err)
{
    error_set(err, "no %sanswer from %s%s", call->reply_bytes ? "whole " : "",
              call->needs_lookup ? "DNS for " : "", call->address);
}

static void deadline_passed(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct http_call *call = argument;
    struct error wait, err;
    http_call_describe_wait(call, &wait);
    error_as(&err, ERROR_UNAVAILABLE, "%s within %s", wait.text,
             duration_text(call->timeout_ms).text);
    call_fail(call, &err);
}

static size_t collect(char *data, size_t size, size_t count, void *argument)
{
    struct http_call *call = argument;
    if (size * count > call->reply_bytes_max - call->reply_bytes)
        return 0;
    call->reply_bytes += size * count;
    if (!call->discard_reply)
        buf_add(&call->response.body, data, size * count);
    return size * count;
}

static void keep_header(struct http_call *call, const char *line, size_t length)
{
    size_t name_length = strlen(call->kept_header);
    if (length <= name_length || line[name_length] != ':' ||
        strncasecmp(line, call->kept_header, name_length) != 0)
        return;
    length -= name_length + 1;
    const char *value = text_trim(line + name_length + 1, &length);
    free(call->response.header);
    call->response.header = xstrndup(value, length);
}

static size_t count_head(char *data, size_t size, size_t count, void *argument)
{
    struct http_call *call = argument;
    if (call->kept_header)
        keep_header(call, data, size * count);
    call->head_bytes += size * count;
    return call->head_bytes > HEAD_BYTES_MAX ? 0 : size * count;
}

/* libcurl would not say that we had no descriptor left, only that it could not connect. */
static curl_socket_t open_socket(void *argument, curlsocktype purpose, struct curl_sockaddr *to)
{
    (void)purpose;
    struct http_call *call = argument;
    int fd = socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
    call->socket_errno = fd < 0 ? errno : 0;
    return fd;
}

static CURLcode prepare_tls(CURL *curl, void *tls, void *argument)
{
    (void)curl;
    const struct http_call *call = argument;
    tls_guard(tls);
    SSL_CTX_set1_groups_list(tls, TLS_CLIENT_GROUPS);
    if (call->trusted || call->needs_system_store)
        SSL_CTX_set1_verify_cert_store(tls,
                                       call->trusted ? call->trusted : call->client->system_store);
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(tls), X509_V_FLAG_PARTIAL_CHAIN);
    return CURLE_OK;
}

static void set_pem(CURL *curl, CURLoption option, const char *pem)
{
    if (!pem)
        return;
    char *copy = xstrdup(pem); /* libcurl wants it writable. */
    struct curl_blob blob = {.data = copy, .len = strlen(copy), .flags = CURL_BLOB_COPY};
    curl_easy_setopt(curl, option, &blob);
    explicit_bzero(copy, blob.len);
    free(copy);
}

static void set_tls(struct http_call *call, const struct http_request *request)
{
    CURL *curl = call->curl;
    /* Or libcurl would read the system's CAs for each connection, and trust them beside `ca`. */
    curl_easy_setopt(curl, CURLOPT_CAINFO, NULL);
    curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    curl_easy_setopt(curl, CURLOPT_CA_CACHE_TIMEOUT, 0L); /* Its cache would displace our store. */
#endif
    curl_easy_setopt(curl, CURLOPT_SSL_SESSIONID_CACHE, 0L);
    curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    set_pem(curl, CURLOPT_CAINFO_BLOB, request->ca);
    set_pem(curl, CURLOPT_SSLCERT_BLOB, request->certificate);
    set_pem(curl, CURLOPT_SSLKEY_BLOB, request->key);
    curl_easy_setopt(curl, CURLOPT_KEYPASSWD, ""); /* Never ask the terminal. */
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, request->unverified ? 0L : 1L);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, request->unverified ? 0L : 2L);
    if (request->trusted && X509_STORE_up_ref(request->trusted))
        call->trusted = request->trusted;
    curl_easy_setopt(curl, CURLOPT_SSL_CTX_FUNCTION, prepare_tls);
    curl_easy_setopt(curl, CURLOPT_SSL_CTX_DATA, call);
}

static int set_headers(struct http_call *call, const char *const *headers, struct error *err)
{
    /* Send a body without asking first. */
    call->headers = curl_slist_append(call->headers, "Expect:");
    for (; headers && *headers; headers++) {
        if (strpbrk(*headers, "\r\n"))
            return error_invalid(err, "the header %.*s holds a line break",
                                 (int)strcspn(*headers, ":\r\n"), *headers);
        call->headers = curl_slist_append(call->headers, *headers);
    }
    curl_easy_setopt(call->curl, CURLOPT_HTTPHEADER, call->headers);
    return 0;
}

static size_t read_upload(char *out, size_t size, size_t count, void *file)
{
    size_t length = fread(out, 1, size * count, file);
    return ferror(file) ? CURL_READFUNC_ABORT : length;
}

static int set_upload(struct http_call *call, const struct http_upload *upload, struct error *err)
{
    if (!upload)
        return 0;
    struct stat status;
    int fd = fstat(upload->fd, &status) < 0 ? -1 : fcntl(upload->fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return error_from_errno(err, errno, "cannot read %s", upload->file_name);
    call->upload = fdopen(fd, "rb");
    if (!call->upload)
        abort(); /* Out of memory. */
    call->form = curl_mime_init(call->curl);
    curl_mimepart *part = curl_mime_addpart(call->form);
    curl_mime_name(part, upload->field);
    curl_mime_filename(part, upload->file_name);
    curl_mime_data_cb(part, status.st_size, read_upload, NULL, NULL, call->upload);
    curl_easy_setopt(call->curl, CURLOPT_MIMEPOST, call->form);
    return 0;
}

static void set_options(struct http_call *call, const struct http_request *request)
{
    CURL *curl = call->curl;
    curl_easy_setopt(curl, CURLOPT_PRIVATE, call);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "muster/" MUSTER_VERSION);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, call->curl_error);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, call);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, count_head);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, call);
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, call);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    if (request->user) {
        curl_easy_setopt(curl, CURLOPT_USERNAME, request->user);
        curl_easy_setopt(curl, CURLOPT_PASSWORD, request->password);
    }
    if (request->body) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body->length);
        curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, buf_text(request->body));
    }
    set_tls(call, request);
    call_choose_connection(call, request);
}

struct http_call *http_call_start(struct http_client *client, const struct http_request *request,
                                  http_done *done, void *context, struct error *err)
{
    struct http_call *call = NEW(struct http_call);
    *call = (struct http_call){
        .client = client,
        .done = done,
        .context = context,
        .curl = curl_easy_init(),
        .deadline = evtimer_new(client->loop, deadline_passed, call),
        .timeout_ms = request->timeout_ms,
        .reply_bytes_max = request->reply_bytes_max,
        .kept_header = xstrdup(request->kept_header),
        .discard_reply = request->discard_reply,
    };
    if (!call->curl)
        abort(); /* Out of memory. */
    list_append(&client->calls, &call->link);
    struct timeval timeout = clock_timeval(request->timeout_ms);
    evtimer_add(call->deadline, &timeout);
    if (call_read_url(call, request, err) == 0 && set_headers(call, request->headers, err) == 0 &&
        set_upload(call, request->upload, err) == 0) {
        set_options(call, request);
        if (call_advance(call, err) == 0)
            return call;
    }
    http_call_cancel(call);
    return NULL;
}
