/* The host probes, each on a root of its own. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "probes/table.h"
#include "scratch.h"

#define NOBODY 65534

static char seen[2048];

/* The facts as JSON, or the error. Takes over `input`. */
static const char *look(const char *kind, json_t *input)
{
    struct error err;
    struct probe_context context = {
        .subcloud = "site", .host = "node", .deadline_ms = clock_mono_ms() + PATIENCE_MS};
    assert_int_equal(root_init(&context.root, scratch, &err), 0);
    json_t *facts = probe_find(kind)->look(&context, input, &err);

    struct buf text = {0};
    json_write(&text, facts);
    snprintf(seen, sizeof(seen), "%s", facts ? text.data : err.text);
    buf_fini(&text);
    json_decref(facts);
    json_decref(input);
    root_fini(&context.root);
    return seen;
}

static const char *file(const char *path)
{
    return look("file", json_pack("{ss}", "path", path));
}

static const char *package(const char *name)
{
    return look("package", json_pack("{ss}", "name", name));
}

static const char *command(const char *script)
{
    return look("command", json_pack("{s[sss]}", "run", "sh", "-c", script));
}

/* The inode that a descriptor stands for, or minus errno. */
static int64_t outcome(int fd)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    close(fd);
    return (int64_t)status.st_ino;
}

static void walks_as_the_kernel_does(NO_STATE)
{
    shell("mkdir -p a/b; touch a/b/f top; ln -s /a/b abs; ln -s ../../../../top a/up;"
          "ln -s b/f a/rel; ln -s /etc/passwd out; ln -s loop loop; ln -s / a/b/root");
    static const char *const paths[] = {
        "/",    "//a/./b/", "/abs/f", "/abs/..",       "/a/up",      "/a/rel", "/a/rel/",
        "/out", "/loop",    "/top/x", "/abs/root/top", "/../../top", "/none",  "/abs/",
    };
    struct root root;
    struct error err;
    assert_int_equal(root_init(&root, scratch, &err), 0);
    for (size_t i = 0; i < 2 * ARRAY_LEN(paths); i++)
        assert_int_equal(outcome(root_walk(&root, paths[i / 2], i % 2, NULL, NULL)),
                         outcome(root_find(&root, paths[i / 2], i % 2)));
    assert_int_equal(outcome(root_walk(&root, "/out", true, NULL, NULL)), -ENOENT);
    assert_int_equal(outcome(root_walk(&root, "/a/up", true, NULL, NULL)), shell("stat -c %i top"));
    root_fini(&root);
}

static void describes_files(NO_STATE)
{
    shell("mkdir etc; printf hello > f; mkfifo -m 640 fifo; ln -s /f link; ln -s /bin/sh out;"
          "echo \"keeper:x:$(id -u):0::/:\" > etc/passwd; echo \"crew:x:$(id -g):\" > etc/group");
    assert_contains(file("/link"), "\"sha256\":\"2cf24dba5fb0a30e26e8");
    assert_contains(file("/f"), "\"user\":\"keeper\"");
    assert_contains(file("/f"), "\"group\":\"crew\"");
    assert_contains(file("/fifo"), "\"type\":\"fifo\",\"mode\":\"0640\"");
    assert_contains(file("/etc"), "\"directory\"");
    assert_string_equal(file("/out"), "{\"link\":\"/bin/sh\",\"type\":\"broken-link\"}");
    assert_string_equal(file("/f/below"), "{\"type\":\"missing\"}");
}

static void unreadable_is_not_missing(NO_STATE)
{
    shell("chmod 755 .; mkdir -m 0 shut; touch f; chmod 0 f");
    uid_t self = geteuid();
    assert_int_equal(seteuid(self == 0 ? NOBODY : self), 0);
    bool refused = text_equal(file("/f"), "cannot read /f: Permission denied") &&
                   text_equal(file("/shut/f"), "cannot read /shut/f: Permission denied");
    assert_int_equal(seteuid(self), 0);
    assert_true(refused);
    shell("chmod 700 shut");
}

static void reads_the_dpkg_database(NO_STATE)
{
    assert_contains(package("lib"), "no package database");
    shell("mkdir -p var/lib/dpkg/updates; cd var/lib/dpkg;"
          "entry() { printf 'Package: %s\\nStatus: %s\\nArchitecture: %s\\nVersion: %s\\n"
          "Description: %9999s\\n Version: 0\\n\\n' \"$@\" x; };"
          "{ entry lib 'hold ok installed' amd64 1:2-3; entry lib 'install ok installed' i386 2;"
          "  entry gone 'deinstall ok config-files' all 1; entry torn 'install ok installed' all 1;"
          "} > status; entry torn 'install reinstreq half-installed' all 1 > updates/0000");
    assert_string_equal(package("lib"), "{\"manager\":\"dpkg\",\"installed\":["
                                        "{\"version\":\"1:2-3\",\"arch\":\"amd64\"},"
                                        "{\"version\":\"2\",\"arch\":\"i386\"}],\"held\":true}");
    assert_contains(package("lib:i386"), "[{\"version\":\"2\",\"arch\":\"i386\"}]");
    assert_contains(package("li"), "\"installed\":[]}");
    assert_contains(package("gone"), "[],\"state\":\"config-files\"");
    assert_contains(package("torn"), "[],\"state\":\"half-installed\"");
}

static void asks_rpm(NO_STATE)
{
    shell("printf 'Name: tool\\nEpoch: 2\\nVersion: 1.5\\nRelease: 3\\nSummary: s\\nLicense: l\\n"
          "BuildArch: noarch\\n%%description\\n%%files\\n' > spec;"
          "rpmbuild --quiet --define \"_topdir $PWD\" --dbpath $PWD/build-db -bb spec;"
          "rpm --dbpath $PWD/db --install --justdb --nodeps RPMS/*/*.rpm;"
          "mkdir -p var/lib; ln -s /db var/lib/rpm");
    assert_string_equal(package("tool"), "{\"manager\":\"rpm\",\"installed\":["
                                         "{\"version\":\"2:1.5-3\",\"arch\":\"noarch\"}]}");
    assert_contains(package("tool.noarch"), "2:1.5-3");
    assert_contains(package("tool-1.5"), "2:1.5-3");
    assert_contains(package("tool-1.5-3.noarch"), "2:1.5-3");
    assert_contains(package("tool-1.6"), "\"installed\":[]");
    assert_contains(package("other"), "\"installed\":[]");

    shell("cd db; rm -f rpmdb.sqlite-*; seq 9999 > rpmdb.sqlite");
    assert_contains(package("tool"), "rpm cannot read its database");
}

static void runs_commands(NO_STATE)
{
    assert_string_equal(
        command("[ $PWD = $MUSTER_ROOT ] && echo \" $MUSTER_SUBCLOUD/$MUSTER_HOST\""),
        "{\"exit\":0,\"output\":\"site/node\"}");
    assert_string_equal(command("echo no >&2; exit 1"),
                        "{\"exit\":1,\"output\":\"\",\"stderr\":\"no\"}");
    assert_contains(command("printf 'a\\377'"), "\"output\":\"a?\",\"binary\":true");
    assert_contains(command("printf 'a\\0b'"), "\"binary\":true");
    assert_string_equal(command("echo bad >&2; exit 2"), "the command exited with 2: bad");
    assert_contains(command("yes"), "more than the limit of 65,536 bytes");
    assert_contains(look("command", json_pack("{s[si]}", "run", "true", 1)), "no command");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(walks_as_the_kernel_does),
        scratch_test(describes_files),
        scratch_test(unreadable_is_not_missing),
        scratch_test(reads_the_dpkg_database),
        scratch_test(asks_rpm),
        scratch_test(runs_commands),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
