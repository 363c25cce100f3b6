/* A kubeconfig file, in a root that also has the file /token. No error may quote a secret. */
#include "probes/net/kubeconfig.h"

#include "fuzz.h"

#define SECRET "hunter2"

/* The cluster's URL, to be freed; or NULL. */
static char *try_read(const struct root *root, struct login *login)
{
    struct error err = {0};
    struct kube_cluster cluster = {0};
    int rc = kubeconfig_read(root, "/config", &cluster, login, &err);
    assert(!strstr(err.text, SECRET));
    assert(rc < 0 || (cluster.url && strstr(cluster.url, "://")));
    char *url = succeeded(rc == 0, &err) ? xstrdup(cluster.url) : NULL;
    kube_cluster_fini(&cluster);
    return url;
}

void fuzz(struct input input)
{
    scratch_write("/config", input.bytes, input.length);
    scratch_write("/token", SECRET "\n", strlen(SECRET "\n"));
    struct root root;
    int rc = root_init(&root, scratch_folder(), &(struct error){0});
    assert(rc == 0);

    struct login login = {0};
    char *url = try_read(&root, &login), *url_alone = try_read(&root, NULL);
    assert(!url || (text_equal(url, url_alone) && !login.certificate == !login.key));
    assert(!login.header || !strpbrk(login.header, "\r\n"));
    free(url);
    free(url_alone);
    login_fini(&login);
    root_fini(&root);
}
