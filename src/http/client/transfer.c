#include "http/client/transfer.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "sys/tls_guard.h"

/* Only the body counts against a request's own bound, so a peer could send headers without end. A
 * longer head fails the transfer. */
#define HEAD_BYTES_MAX 65536

struct http_transfer {
    CURL *curl;
    struct http_destination destination;
    X509_STORE *trusted;    /* The request's, or NULL. */
    X509_STORE *system_cas; /* Borrowed, or NULL. */
    struct curl_slist *headers, *resolved, *connect_to;
    curl_mime *form;
    FILE *upload;

    char *kept_header;
    size_t head_bytes, reply_bytes, reply_bytes_max;
    bool discard_reply;
    struct http_response response;
    int socket_errno; /* Why the last socket could not be made, or 0. */
    char curl_error[CURL_ERROR_SIZE];
};

static size_t collect(char *data, size_t size, size_t count, void *argument)
{
    struct http_transfer *transfer = argument;
    if (size * count > transfer->reply_bytes_max - transfer->reply_bytes)
        return 0;
    transfer->reply_bytes += size * count;
    if (!transfer->discard_reply)
        buf_add(&transfer->response.body, data, size * count);
    return size * count;
}

static void keep_header(struct http_transfer *transfer, const char *line, size_t length)
{
    size_t name_length = strlen(transfer->kept_header);
    if (length <= name_length || line[name_length] != ':' ||
        strncasecmp(line, transfer->kept_header, name_length) != 0)
        return;
    length -= name_length + 1;
    const char *value = text_trim(line + name_length + 1, &length);
    free(transfer->response.header);
    transfer->response.header = xstrndup(value, length);
}

static size_t count_head(char *data, size_t size, size_t count, void *argument)
{
    struct http_transfer *transfer = argument;
    if (transfer->kept_header)
        keep_header(transfer, data, size * count);
    transfer->head_bytes += size * count;
    return transfer->head_bytes > HEAD_BYTES_MAX ? 0 : size * count;
}

/* libcurl would not say that this process had no descriptor left, only that it could not connect.
 */
static curl_socket_t open_socket(void *argument, curlsocktype purpose, struct curl_sockaddr *to)
{
    (void)purpose;
    struct http_transfer *transfer = argument;
    int fd = socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
    transfer->socket_errno = fd < 0 ? errno : 0;
    return fd;
}

static CURLcode prepare_tls(CURL *curl, void *tls, void *argument)
{
    (void)curl;
    const struct http_transfer *transfer = argument;
    tls_guard(tls);
    SSL_CTX_set1_groups_list(tls, TLS_CLIENT_GROUPS);
    if (transfer->trusted || transfer->system_cas)
        SSL_CTX_set1_verify_cert_store(tls, transfer->trusted ? transfer->trusted
                                                              : transfer->system_cas);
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

static void set_tls(struct http_transfer *transfer, const struct http_request *request)
{
    CURL *curl = transfer->curl;
    /* Otherwise libcurl would read the system's CAs for each connection, and trust them beside
     * `ca`. */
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
        transfer->trusted = request->trusted;
    curl_easy_setopt(curl, CURLOPT_SSL_CTX_FUNCTION, prepare_tls);
    curl_easy_setopt(curl, CURLOPT_SSL_CTX_DATA, transfer);
}

static int set_headers(struct http_transfer *transfer, const char *const *headers,
                       struct error *err)
{
    /* Send a body without asking first. */
    transfer->headers = curl_slist_append(transfer->headers, "Expect:");
    for (; headers && *headers; headers++) {
        if (strpbrk(*headers, "\r\n"))
            return error_invalid(err, "the header %.*s holds a line break",
                                 (int)strcspn(*headers, ":\r\n"), *headers);
        transfer->headers = curl_slist_append(transfer->headers, *headers);
    }
    curl_easy_setopt(transfer->curl, CURLOPT_HTTPHEADER, transfer->headers);
    return 0;
}

static size_t read_upload(char *out, size_t size, size_t count, void *file)
{
    size_t length = fread(out, 1, size * count, file);
    return ferror(file) ? CURL_READFUNC_ABORT : length;
}

static int set_upload(struct http_transfer *transfer, const struct http_upload *upload,
                      struct error *err)
{
    if (!upload)
        return 0;
    struct stat status;
    int fd = fstat(upload->fd, &status) < 0 ? -1 : fcntl(upload->fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return error_from_errno(err, errno, "cannot read %s", upload->file_name);
    transfer->upload = fdopen(fd, "rb");
    if (!transfer->upload)
        abort(); /* Out of memory. */
    transfer->form = curl_mime_init(transfer->curl);
    curl_mimepart *part = curl_mime_addpart(transfer->form);
    curl_mime_name(part, upload->field);
    curl_mime_filename(part, upload->file_name);
    curl_mime_data_cb(part, status.st_size, read_upload, NULL, NULL, transfer->upload);
    curl_easy_setopt(transfer->curl, CURLOPT_MIMEPOST, transfer->form);
    return 0;
}

static void set_destination(struct http_transfer *transfer)
{
    const struct http_destination *destination = &transfer->destination;
    curl_easy_setopt(transfer->curl, CURLOPT_URL, destination->url);
    if (!destination->host_header)
        return;
    transfer->headers = curl_slist_append(transfer->headers, destination->host_header);
    char *rule = xasprintf("::%s", destination->address);
    transfer->connect_to = curl_slist_append(NULL, rule);
    curl_easy_setopt(transfer->curl, CURLOPT_CONNECT_TO, transfer->connect_to);
    free(rule);
}

static void choose_connection(struct http_transfer *transfer, const struct http_request *request)
{
    /* libcurl sends a request again if a kept connection breaks, which only a read can bear. */
    if (request->kept_connection && !request->method && !request->body && !request->upload) {
        CURLSH *cache = http_kept_connection_cache_for(
            request->kept_connection, transfer->destination.address, transfer->trusted);
        curl_easy_setopt(transfer->curl, CURLOPT_SHARE, cache);
        return;
    }
    if (request->kept_connection)
        http_kept_connection_fini(request->kept_connection);
    curl_easy_setopt(transfer->curl, CURLOPT_FORBID_REUSE, 1L);
}

static void set_options(struct http_transfer *transfer, const struct http_request *request)
{
    CURL *curl = transfer->curl;
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "muster/" MUSTER_VERSION);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->curl_error);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, count_head);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    if (request->user) {
        curl_easy_setopt(curl, CURLOPT_USERNAME, request->user);
        curl_easy_setopt(curl, CURLOPT_PASSWORD, request->password);
    }
    if (request->body) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body->length);
        curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, buf_text(request->body));
    }
    set_tls(transfer, request);
    choose_connection(transfer, request);
}

static int set_up(struct http_transfer *transfer, const struct http_request *request,
                  struct error *err)
{
    if (http_destination_read(&transfer->destination, request->url, request->server_name, err) < 0)
        return -1;
    set_destination(transfer);
    if (set_headers(transfer, request->headers, err) < 0 ||
        set_upload(transfer, request->upload, err) < 0)
        return -1;
    set_options(transfer, request);
    return 0;
}

struct http_transfer *http_transfer_new(const struct http_request *request, struct error *err)
{
    struct http_transfer *transfer = NEW(struct http_transfer);
    transfer->curl = curl_easy_init();
    if (!transfer->curl)
        abort(); /* Out of memory. */
    transfer->reply_bytes_max = request->reply_bytes_max;
    transfer->kept_header = xstrdup(request->kept_header);
    transfer->discard_reply = request->discard_reply;
    if (set_up(transfer, request, err) == 0)
        return transfer;
    http_transfer_free(transfer);
    return NULL;
}

void http_transfer_free(struct http_transfer *transfer)
{
    curl_easy_cleanup(transfer->curl);
    curl_slist_free_all(transfer->headers);
    curl_slist_free_all(transfer->resolved);
    curl_slist_free_all(transfer->connect_to);
    X509_STORE_free(transfer->trusted);
    curl_mime_free(transfer->form);
    if (transfer->upload)
        fclose(transfer->upload);
    buf_fini(&transfer->response.body);
    free(transfer->response.header);
    free(transfer->kept_header);
    http_destination_fini(&transfer->destination);
    free(transfer);
}

CURL *http_transfer_handle(const struct http_transfer *transfer)
{
    return transfer->curl;
}

const struct http_destination *http_transfer_destination(const struct http_transfer *transfer)
{
    return &transfer->destination;
}

void http_transfer_use_system_cas(struct http_transfer *transfer, X509_STORE *store)
{
    transfer->system_cas = store;
}

void http_transfer_use_addresses(struct http_transfer *transfer, const struct resolved *resolved)
{
    struct buf entry = {0};
    /* The plus lets the entry age out of libcurl's cache. */
    buf_printf(&entry, "+%s", transfer->destination.address);
    for (size_t i = 0; i < resolved->count; i++)
        buf_printf(&entry, "%c%s", i ? ',' : ':', resolved->hosts[i].text);
    transfer->resolved = curl_slist_append(NULL, entry.data);
    curl_easy_setopt(transfer->curl, CURLOPT_RESOLVE, transfer->resolved);
    buf_fini(&entry);
}

bool http_transfer_has_body(const struct http_transfer *transfer)
{
    return transfer->reply_bytes > 0;
}

static void explain(const struct http_transfer *transfer, CURLcode code, struct error *err)
{
    const char *cause = transfer->curl_error[0] ? transfer->curl_error : curl_easy_strerror(code);
    const char *address = transfer->destination.address;
    long errnum = 0;
    switch (code) {
    case CURLE_COULDNT_CONNECT:
        curl_easy_getinfo(transfer->curl, CURLINFO_OS_ERRNO, &errnum);
        error_as(err, ERROR_UNAVAILABLE, "cannot connect to %s: %s", address,
                 transfer->socket_errno ? strerror(transfer->socket_errno)
                 : errnum               ? strerror((int)errnum)
                                        : cause);
        err->errnum = transfer->socket_errno;
        break;
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
        error_set(err, "%s does not speak HTTP: %s", address, cause);
        break;
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_PARTIAL_FILE:
        error_as(err, ERROR_UNAVAILABLE, "no answer from %s: %s", address, cause);
        break;
    case CURLE_WRITE_ERROR:
        if (transfer->head_bytes > HEAD_BYTES_MAX)
            error_set(err, "the head of the reply from %s is longer than %s", address,
                      count_of(HEAD_BYTES_MAX, "byte").text);
        else
            error_set(err, "the reply from %s is longer than %s", address,
                      count_of(transfer->reply_bytes_max, "byte").text);
        break;
    case CURLE_PEER_FAILED_VERIFICATION:
        error_set(err, "the certificate of %s is not trusted: %s", address, cause);
        break;
    case CURLE_SSL_CACERT_BADFILE:
        error_invalid(err, "the CA is not a PEM certificate");
        break;
    case CURLE_SSL_CERTPROBLEM:
        error_invalid(err, "the client certificate is unusable: %s", cause);
        break;
    default:
        error_set(err, "%s: %s", address, cause);
    }
}

int http_transfer_finish(struct http_transfer *transfer, CURLcode code,
                         struct http_response *response, struct error *err)
{
    if (code != CURLE_OK) {
        explain(transfer, code, err);
        return -1;
    }
    *response = transfer->response;
    transfer->response = (struct http_response){0};
    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &response->status);
    return 0;
}
