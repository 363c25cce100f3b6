#include "store/store.h"

#include <fcntl.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "unit.h"

#define PATH "muster.db"

static struct store *store;
static struct error err;

static int open_store(NO_STATE)
{
    store = store_open(PATH, &err);
    return store ? 0 : -1;
}

static void close_store(void)
{
    store_close(store);
    store = NULL;
}

static int remove_store(NO_STATE)
{
    close_store();
    return unlink(PATH);
}

static void commit(struct batch *batch)
{
    assert_int_equal(store_commit(store, batch, &err), COMMIT_DONE);
    batch_fini(batch);
}

static void put(const char *key, int number)
{
    struct batch batch = {0};
    batch_put(&batch, json_pack("{si}", "n", number), "%s", key);
    commit(&batch);
}

static void add_many(struct batch *batch)
{
    for (int i = 0; i < 20000; i++)
        batch_put(batch, json_pack("{si}", "n", i), "event/%d", i);
}

static int list_record(void *context, const char *key, json_t *body, struct error *unused)
{
    (void)unused;
    buf_printf(context, "%s=%d ", key, (int)json_get_int(body, "n", -1));
    return 0;
}

static void assert_records(const char *expected)
{
    struct buf listed = {0};
    assert_int_equal(store_load(store, list_record, &listed, &err), 0);
    assert_string_equal(buf_text(&listed), expected);
    buf_fini(&listed);
}

static void tamper(const char *sql)
{
    sqlite3 *db = NULL;
    assert_int_equal(sqlite3_open(PATH, &db), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
}

static void scribble(off_t offset)
{
    char noise[4096];
    memset(noise, 0x5a, sizeof(noise));
    int fd = open(PATH, O_WRONLY);
    assert_int_equal(pwrite(fd, noise, sizeof(noise), offset), sizeof(noise));
    close(fd);
}

static struct digest file_digest(void)
{
    char chunk[4096];
    EVP_MD_CTX *context = digest_start();
    int fd = open(PATH, O_RDONLY);
    for (ssize_t got; (got = read(fd, chunk, sizeof(chunk))) > 0;)
        digest_add(context, chunk, (size_t)got);
    close(fd);
    return digest_finish(context);
}

static void assert_refused_untouched(const char *reason)
{
    struct digest before = file_digest();
    assert_null(store_open(PATH, &err));
    assert_contains(err.text, PATH);
    assert_contains(err.text, reason);
    struct digest after = file_digest();
    assert_string_equal(before.hex, after.hex);
}

static void records_survive_reopening_in_byte_order(NO_STATE)
{
    put("subcloud/a/host/h", 1);
    put("subcloud/a", 2);
    put("subcloud/B", 3);
    put("subcloud/a", 4);
    close_store();
    assert_int_equal(open_store(NULL), 0);
    assert_records("subcloud/B=3 subcloud/a=4 subcloud/a/host/h=1 ");
}

static void deletion_takes_the_subtree_and_spares_its_neighbours(NO_STATE)
{
    const char *keys[] = {
        "subcloud/a",   "subcloud/a/host/h", "subcloud/a-1",      "subcloud/a-1/host/h",
        "subcloud/a.b", "subcloud/a0",       "subcloud/A/host/h", "subcloud/a/host/h/facts/c"};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        put(keys[i], 0);
    struct batch batch = {0};
    batch_delete(&batch, "subcloud/a");
    commit(&batch);
    assert_records("subcloud/A/host/h=0 subcloud/a-1=0 subcloud/a-1/host/h=0 subcloud/a.b=0 "
                   "subcloud/a0=0 ");
}

static void a_batch_is_applied_in_order(NO_STATE)
{
    struct batch batch = {0};
    batch_put(&batch, json_pack("{si}", "n", 1), "a/old");
    batch_delete(&batch, "a");
    batch_put(&batch, json_pack("{si}", "n", 2), "a/new");
    commit(&batch);
    assert_records("a/new=2 ");
}

static void get_tells_a_missing_record_apart(NO_STATE)
{
    put(REVISION_KEY, 7);
    json_t *body = store_get(store, REVISION_KEY, &err);
    assert_int_equal(json_get_int(body, "n", 0), 7);
    json_decref(body);
    assert_null(store_get(store, "meta", &err));
    assert_int_equal(err.kind, ERROR_NOT_FOUND);
}

static void files_are_private(NO_STATE)
{
    put("secret/s", 1);
    const char *files[] = {PATH, PATH "-wal", PATH "-shm"};
    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        struct stat status;
        assert_int_equal(stat(files[i], &status), 0);
        assert_int_equal(status.st_mode & 0777, 0600);
    }
}

static void a_failed_commit_stores_nothing_and_the_next_one_works(NO_STATE)
{
    put("kept", 1);
    struct batch batch = {0};
    batch_delete(&batch, "kept");
    add_many(&batch);

    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){.rlim_cur = 128 << 10, .rlim_max = usual.rlim_max});
    enum commit_outcome outcome = store_commit(store, &batch, &err);
    setrlimit(RLIMIT_FSIZE, &usual);
    batch_fini(&batch);

    assert_int_equal(outcome, COMMIT_FAILED);
    assert_contains(err.text, PATH);
    put("later", 2);
    assert_records("kept=1 later=2 ");
}

static void a_newer_database_is_refused(NO_STATE)
{
    close_store();
    tamper("UPDATE schema_version SET version = version + 1");
    assert_refused_untouched("newer release");
}

static void a_foreign_database_is_refused(NO_STATE)
{
    remove_store(NULL);
    tamper("CREATE TABLE invoices (amount INTEGER)");
    assert_refused_untouched("another program");
}

static void a_damaged_database_is_refused(NO_STATE)
{
    struct batch batch = {0};
    add_many(&batch);
    commit(&batch);
    close_store();
    scribble(50 * 4096);
    assert_refused_untouched("damaged");
    scribble(0);
    assert_refused_untouched("damaged");
}

static void a_damaged_record_is_named_and_not_quoted(NO_STATE)
{
    tamper("INSERT INTO records VALUES ('secret/s', '{\"value\": hunter}')");
    assert_int_equal(store_load(store, list_record, NULL, &err), -1);
    assert_contains(err.text, "record secret/s: damaged");
    assert_null(strstr(err.text, "hunter"));
}

#define STORE_TEST(test) cmocka_unit_test_setup_teardown(test, open_store, remove_store)

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(records_survive_reopening_in_byte_order),
        STORE_TEST(deletion_takes_the_subtree_and_spares_its_neighbours),
        STORE_TEST(a_batch_is_applied_in_order),
        STORE_TEST(get_tells_a_missing_record_apart),
        STORE_TEST(files_are_private),
        STORE_TEST(a_failed_commit_stores_nothing_and_the_next_one_works),
        STORE_TEST(a_newer_database_is_refused),
        STORE_TEST(a_foreign_database_is_refused),
        STORE_TEST(a_damaged_database_is_refused),
        STORE_TEST(a_damaged_record_is_named_and_not_quoted),
    };
    char folder[] = "/tmp/muster-store-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) < 0)
        return 1;
    json_setup();
    signal(SIGXFSZ, SIG_IGN);
    umask(0);
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    rmdir(folder);
    return failed;
}
