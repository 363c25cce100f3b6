#include "cli/client/endpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/host_form.h"
#include "base/text.h"
#include "base/url_scheme.h"

#define UNIX_BASE_URL "http://localhost"

/* A socket's address holds only 107 bytes, so a longer path goes by way of its open folder. */
static int use_socket(struct api_endpoint *endpoint, CURL *curl, const char *path,
                      struct error *err)
{
    char *address = xstrdup(path);
    if (strlen(path) >= sizeof(((struct sockaddr_un){0}).sun_path)) {
        const char *name = strrchr(path, '/');
        address[name - path] = '\0';
        endpoint->socket_folder = open(address, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (endpoint->socket_folder < 0)
            error_from_errno(err, errno, "cannot open the folder of %s", path);
        free(address);
        if (endpoint->socket_folder < 0)
            return -1;
        endpoint->has_folder = true;
        address = xasprintf("/proc/self/fd/%d%s", endpoint->socket_folder, name);
    }
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, address);
    free(address);
    return 0;
}

static bool is_loopback(const char *url)
{
    CURLU *parts = curl_url();
    struct error ignored;
    char *written = NULL;
    if (curl_url_set(parts, CURLUPART_URL, url, 0) == CURLUE_OK)
        curl_url_get(parts, CURLUPART_HOST, &written, 0);
    char *host = written ? host_for_tls(written, &ignored) : NULL;
    bool loopback =
        host && (text_equal(host, "localhost") || text_equal(host, "::1") ||
                 (text_starts_with(host, "127.") && !host[strspn(host, "0123456789.")]));
    free(host);
    curl_free(written);
    curl_url_cleanup(parts);
    return loopback;
}

int endpoint_aim(struct api_endpoint *endpoint, CURL *curl, const struct config *config,
                 size_t index, struct error *err)
{
    const char *url = config->urls[index];
    bool is_socket = text_starts_with(url, CONFIG_UNIX_SCHEME);
    bool is_near = is_socket || is_loopback(url);
    endpoint_fini(endpoint);
    *endpoint = (struct api_endpoint){.url = url,
                                      .base = is_socket ? UNIX_BASE_URL : url,
                                      .is_exposed = !is_near && url_has_scheme(url, "http")};

    curl_easy_setopt(curl, CURLOPT_USERAGENT, "muster/" MUSTER_VERSION);
    curl_easy_setopt(curl, CURLOPT_PROXY, is_near ? "" : NULL);
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, NULL);
    if (config->ca) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, config->ca);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL); /* Or the system's would count as well. */
    }
    return is_socket ? use_socket(endpoint, curl, url + strlen(CONFIG_UNIX_SCHEME), err) : 0;
}

void endpoint_fini(struct api_endpoint *endpoint)
{
    if (endpoint->has_folder)
        close(endpoint->socket_folder);
    *endpoint = (struct api_endpoint){0};
}
