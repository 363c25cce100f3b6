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
#include "store/address_table.h"
#include "store/lease_table.h"
#include "unit.h"

#define PATH "muster.db"

static const char *url; /* Of an empty PostgreSQL database to use in place of SQLite. */
static struct store *store;
static struct error err;

static struct store *open_at(const char *purpose)
{
    const struct db_config config = {
        .location = url ? url : PATH, .owner = "test", .purpose = purpose, .timeout_ms = 60000};
    return store_open(&config, &err);
}

static int open_store(NO_STATE)
{
    store = open_at("records");
    return store ? 0 : -1;
}

static void close_store(void)
{
    store_close(store);
    store = NULL;
}

static int remove_store(NO_STATE)
{
    if (url)
        assert_int_equal(db_query(store->db, "DROP SCHEMA muster CASCADE", NULL, NULL, NULL, &err),
                         0);
    close_store();
    return url ? 0 : unlink(PATH);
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
    assert_null(open_at("records"));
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

static void a_load_can_go_round_a_subtree(NO_STATE)
{
    const char *keys[] = {"z", "h0", "h/~", "h/a/b", "h/", "h.", "h", "a"};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        put(keys[i], 0);
    struct buf listed = {0};
    assert_int_equal(store_load_except(store, "h/", list_record, &listed, &err), 0);
    assert_string_equal(buf_text(&listed), "a=0 h=0 h.=0 h0=0 z=0 ");
    buf_fini(&listed);
}

static int feed_one(void *fails, struct store *fed, struct error *problem)
{
    json_t *body = json_pack("{si}", "n", 2);
    assert_int_equal(store_feed_record(fed, "fed", body, problem), 0);
    json_decref(body);
    return *(bool *)fails ? error_set(problem, "the feed broke off") : 0;
}

static void a_feed_is_part_of_its_commit(NO_STATE)
{
    struct batch batch = {0};
    batch_put(&batch, json_pack("{si}", "n", 1), "batch");
    assert_int_equal(store_commit_fed(store, &batch, feed_one, &(bool){true}, &err), COMMIT_FAILED);
    assert_records("");
    assert_int_equal(store_commit_fed(store, &batch, feed_one, &(bool){false}, &err), COMMIT_DONE);
    assert_records("batch=1 fed=2 ");
    batch_fini(&batch);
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

static int append_text(void *text, const struct db_value *row, struct error *unused)
{
    (void)unused;
    buf_add(text, row[0].data, row[0].length);
    return 0;
}

static void run(const char *sql)
{
    assert_true(db_query(store->db, sql, NULL, NULL, NULL, &err) >= 0);
}

static void secrets_are_sealed_to_their_key_and_name(NO_STATE)
{
    store->key.bytes[0] = 1;
    put("secret/s", 424242);
    assert_records("secret/s=424242 ");
    struct buf stored = {0};
    assert_int_equal(
        db_query(store->db, "SELECT body FROM records", NULL, append_text, &stored, &err), 1);
    assert_null(strstr(buf_text(&stored), "424242"));
    buf_fini(&stored);

    store->key.bytes[0] = 2;
    assert_null(store_get(store, "secret/s", &err));
    assert_int_equal(err.kind, ERROR_CONFLICT);
    store->key.bytes[0] = 1;
    run("UPDATE records SET key = 'secret/t'");
    assert_null(store_get(store, "secret/t", &err));
    assert_int_equal(err.kind, ERROR_CONFLICT);
}

static void bytes_come_back_as_they_went(NO_STATE)
{
    static const char bytes[] = {'\\', 'x', 0, (char)0xff, '\''};
    struct buf back = {0};
    run("CREATE TABLE scratch (data BLOB)");
    assert_int_equal(db_query(store->db, "INSERT INTO scratch VALUES ($1) RETURNING data",
                              DB_VALUES({bytes, sizeof(bytes), true}), append_text, &back, &err),
                     1);
    assert_int_equal(back.length, sizeof(bytes));
    assert_memory_equal(back.data, bytes, sizeof(bytes));
    buf_fini(&back);
}

static void a_refusal_deep_in_a_long_batch_stores_nothing(NO_STATE)
{
    run("CREATE UNIQUE INDEX one_each ON records (body)");
    struct batch batch = {0};
    add_many(&batch);
    json_set_ref(&batch.records[7000].body, batch.records[0].body);
    assert_int_equal(store_commit(store, &batch, &err), COMMIT_FAILED);
    batch_fini(&batch);
    put("later", 2);
    assert_records("later=2 ");
}

static void a_former_leader_stores_nothing(NO_STATE)
{
    const struct lease first = {.name = "first", .duration_ms = 5000}, second = {.name = "second"};
    struct lease_row row;
    assert_int_equal(lease_table_read(store->db, &row, &err), 0);
    assert_int_equal(lease_table_take(store->db, &row, &first, &err), 1);
    assert_int_equal(lease_table_take(store->db, &row, &second, &err), 0);
    store->epoch = row.epoch + 1;
    put("kept", 1);

    assert_int_equal(lease_table_read(store->db, &row, &err), 0);
    assert_string_equal(row.holder, "first");
    assert_int_equal(row.duration_ms, 5000);
    assert_int_equal(lease_table_take(store->db, &row, &second, &err), 1);
    assert_int_equal(lease_table_extend(store->db, store->epoch, &err), 0);
    struct batch batch = {0};
    batch_delete(&batch, "kept");
    assert_int_equal(store_commit(store, &batch, &err), COMMIT_FAILED);
    batch_fini(&batch);
    assert_contains(err.text, "taken over");
    assert_records("kept=1 ");
}

static void take_lease(const char *name)
{
    struct lease lease = {0};
    struct lease_row row;
    snprintf(lease.name, sizeof(lease.name), "%s", name);
    assert_int_equal(lease_table_read(store->db, &row, &err), 0);
    assert_int_equal(lease_table_take(store->db, &row, &lease, &err), 1);
}

static void a_successors_revision_never_answers_for_a_commit_in_doubt(NO_STATE)
{
    take_lease("first");
    store->epoch = 1;
    store->in_doubt = true;
    run("INSERT INTO records VALUES ('" REVISION_KEY "', 'so that the first reading fails')");
    assert_null(store_get(store, REVISION_KEY, &err));

    take_lease("second");
    run("UPDATE records SET body = '{}'");
    assert_null(store_get(store, REVISION_KEY, &err));
    assert_contains(err.text, "taken over");
}

static void addresses_take_turns_and_are_forgotten(NO_STATE)
{
    assert_int_equal(address_table_announce(store->db, (const char *[]){"gone:1", NULL}, 0, &err),
                     0);
    assert_int_equal(
        address_table_announce(store->db, (const char *[]){"a:1", "a:2", NULL}, 9, &err), 0);
    assert_int_equal(address_table_announce(store->db, (const char *[]){"b:1", NULL},
                                            ADDRESS_TABLE_FORGET_MS + 1, &err),
                     0);
    json_t *addresses = address_table_read(store->db, &err);
    json_t *expected = json_pack("[sss]", "a:1", "b:1", "a:2");
    assert_true(json_equal(addresses, expected));
    json_decref(addresses);
    json_decref(expected);
}

static void a_newer_schema_is_refused(NO_STATE)
{
    run("UPDATE schema_version SET version = version + 1");
    assert_null(open_at("other"));
    assert_contains(err.text, "newer release");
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

static void a_newer_file_is_left_untouched(NO_STATE)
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
    tamper("INSERT INTO records VALUES ('note/s', '{\"value\": hunter}')");
    assert_int_equal(store_load(store, list_record, NULL, &err), -1);
    assert_contains(err.text, "record note/s: damaged");
    assert_null(strstr(err.text, "hunter"));
}

#define STORE_TEST(test) cmocka_unit_test_setup_teardown(test, open_store, remove_store)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(records_survive_reopening_in_byte_order),
        STORE_TEST(deletion_takes_the_subtree_and_spares_its_neighbours),
        STORE_TEST(a_batch_is_applied_in_order),
        STORE_TEST(a_load_can_go_round_a_subtree),
        STORE_TEST(a_feed_is_part_of_its_commit),
        STORE_TEST(get_tells_a_missing_record_apart),
        STORE_TEST(secrets_are_sealed_to_their_key_and_name),
        STORE_TEST(bytes_come_back_as_they_went),
        STORE_TEST(a_refusal_deep_in_a_long_batch_stores_nothing),
        STORE_TEST(a_former_leader_stores_nothing),
        STORE_TEST(a_successors_revision_never_answers_for_a_commit_in_doubt),
        STORE_TEST(addresses_take_turns_and_are_forgotten),
        STORE_TEST(a_newer_schema_is_refused),
    };
    const struct CMUnitTest file_tests[] = {
        STORE_TEST(files_are_private),
        STORE_TEST(a_failed_commit_stores_nothing_and_the_next_one_works),
        STORE_TEST(a_newer_file_is_left_untouched),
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
    url = argc > 1 ? argv[1] : NULL;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    if (!url)
        failed += cmocka_run_group_tests(file_tests, NULL, NULL);
    rmdir(folder);
    return failed;
}
