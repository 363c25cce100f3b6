#include "cli/client/file_transfer.h"

#include <errno.h>
#include <sys/stat.h>

#include "cli/output/terminal.h"
#include "sys/file.h"

struct file_sender {
    const char *path;
    int64_t shown_percent;
};

static void show_sending(void *context, int64_t sent, int64_t total)
{
    struct file_sender *sender = context;
    int64_t percent = total > 0 ? 100 * sent / total : 0;
    if (percent != sender->shown_percent)
        progress_show("Uploading %s: %d%%%s", sender->path, (int)percent,
                      percent == 100 ? "; waiting for the controller" : "");
    sender->shown_percent = percent;
}

json_t *file_transfer_send(struct api_connection *connection, const char *method, const char *route,
                           const char *path, int64_t timeout_ms, struct error *err)
{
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
    CURL *curl = api_connection_handle(connection);
    api_connection_send_bytes(connection, true);
    curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(curl, CURLOPT_READDATA, file);
    curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)status.st_size);
    struct file_sender sender = {.path = path};
    api_connection_show_progress(connection, show_sending, &sender);
    json_t *reply = api_connection_perform(connection, method, route, timeout_ms, err);
    api_connection_show_progress(connection, NULL, NULL);
    curl_easy_setopt(curl, CURLOPT_UPLOAD, 0L);
    api_connection_send_bytes(connection, false);
    fclose(file);
    return reply;
}

struct file_receiver {
    struct api_connection *connection;
    int fd;
    int errnum; /* Of a failed write. */
    uint64_t bytes;
};

static size_t save_download(char *data, size_t size, size_t count, void *context)
{
    struct file_receiver *receiver = context;
    long status = 0;
    curl_easy_getinfo(api_connection_handle(receiver->connection), CURLINFO_RESPONSE_CODE, &status);
    if (status != 200)
        return api_connection_collect(receiver->connection, data, size * count);
    if (fd_write_all(receiver->fd, data, size * count) < 0) {
        receiver->errnum = errno;
        return 0;
    }
    uint64_t shown_mib = receiver->bytes >> 20;
    receiver->bytes += size * count;
    if (receiver->bytes >> 20 != shown_mib)
        progress_show("Downloading: %s MiB", count_text(receiver->bytes >> 20).text);
    return size * count;
}

int file_transfer_receive(struct api_connection *connection, const char *route, int fd,
                          int64_t silence_ms, struct error *err)
{
    CURL *curl = api_connection_handle(connection);
    struct file_receiver receiver = {.connection = connection, .fd = fd};
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, "");
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, save_download);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &receiver);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)(silence_ms / SECOND_MS));
    struct transfer_outcome outcome = api_connection_transfer(connection, route);
    CURLcode code = outcome.code;

    if (receiver.errnum)
        error_from_errno(err, receiver.errnum, "cannot write it");
    else if (code != CURLE_OK && receiver.bytes > 0)
        error_set(err, "the transfer broke off (%s); see musterd's log", curl_easy_strerror(code));
    else if (code != CURLE_OK)
        outcome_explain_failure(&outcome, false, err);
    else if (receiver.bytes == 0)
        json_decref(outcome_read_reply(&outcome, err));
    return code == CURLE_OK && receiver.bytes > 0 ? 0 : -1;
}
