/* Uploads and downloads, which pass through memory a piece at a time. */
#include <errno.h>
#include <sys/stat.h>

#include "cli/client/client_state.h"
#include "cli/output/terminal.h"
#include "sys/file.h"

struct sending {
    struct client *client;
    const char *path;
    curl_off_t shown_percent;
};

static int show_sending(void *context, curl_off_t to_receive, curl_off_t received, curl_off_t total,
                        curl_off_t sent)
{
    struct sending *sending = context;
    curl_off_t percent = total > 0 ? 100 * sent / total : 0;
    if (percent != sending->shown_percent)
        progress_show("Uploading %s: %d%%%s", sending->path, (int)percent,
                      percent == 100 ? "; waiting for the controller" : "");
    sending->shown_percent = percent;
    return client_watch_for_successor(sending->client, to_receive, received, total, sent);
}

json_t *client_send_file(struct client *client, const char *method, const char *route,
                         const char *path, struct error *err)
{
    if (client_connect_once(client, err) < 0)
        return NULL;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) {
        error_invalid(err, "it is not a regular file");
        return NULL;
    }
    FILE *file = exists ? fopen(path, "rbe") : NULL;
    if (!file) {
        error_from_errno(err, errno, "cannot open it");
        return NULL;
    }
    CURL *curl = client->curl;
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->file_headers);
    curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(curl, CURLOPT_READDATA, file);
    curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)status.st_size);
    struct sending sending = {.client = client, .path = path};
    client_watch_progress(client, show_sending, &sending);
    json_t *reply = client_perform(client, method, route, CLIENT_UPLOAD_TIMEOUT_MS, err);
    client_watch_progress(client, client_watch_for_successor, client);
    curl_easy_setopt(curl, CURLOPT_UPLOAD, 0L);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->headers);
    fclose(file);
    return reply;
}

struct download {
    struct client *client;
    int fd;
    int errnum; /* Of a failed write. */
    uint64_t bytes;
};

static size_t save_download(char *data, size_t size, size_t count, void *context)
{
    struct download *download = context;
    long status = 0;
    curl_easy_getinfo(download->client->curl, CURLINFO_RESPONSE_CODE, &status);
    if (status != 200)
        return client_collect(data, size, count, &download->client->reply);
    if (fd_write_all(download->fd, data, size * count) < 0) {
        download->errnum = errno;
        return 0;
    }
    uint64_t shown_mib = download->bytes >> 20;
    download->bytes += size * count;
    if (download->bytes >> 20 != shown_mib)
        progress_show("Downloading: %s MiB", count_text(download->bytes >> 20).text);
    return size * count;
}

int client_download(struct client *client, const char *route, int fd, struct error *err)
{
    if (client_connect_once(client, err) < 0)
        return -1;
    struct download download = {.client = client, .fd = fd};
    curl_easy_setopt(client->curl, CURLOPT_POSTFIELDS, "");
    curl_easy_setopt(client->curl, CURLOPT_WRITEFUNCTION, save_download);
    curl_easy_setopt(client->curl, CURLOPT_WRITEDATA, &download);
    curl_easy_setopt(client->curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(client->curl, CURLOPT_LOW_SPEED_TIME,
                     (long)(CLIENT_CHANGE_TIMEOUT_MS / SECOND_MS));
    CURLcode code = client_transfer(client, route);

    if (download.errnum)
        error_from_errno(err, download.errnum, "cannot write it");
    else if (code != CURLE_OK && download.bytes > 0)
        error_set(err, "the transfer broke off (%s); see musterd's log", curl_easy_strerror(code));
    else if (code != CURLE_OK)
        client_explain_failure(client, code, false, err);
    else if (download.bytes == 0)
        json_decref(client_read_reply(client, err));
    client_disconnect(client); /* Its options are no good for another request. */
    return code == CURLE_OK && download.bytes > 0 ? 0 : -1;
}
