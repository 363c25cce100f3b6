/* Transactions on their own, with no patch anywhere. */
#include "probes/fs/transaction.h"

#include "scratch.h"

static const struct journal_config config = {
    .path = "/state/journal", .work_folder = "/state/work", .subject = "the change"};

static int write_both(struct transaction *transaction, struct error *err)
{
    if (transaction_write_text(transaction, "/etc/a", "new", ATTRIBUTES_KEPT, err) < 0)
        return -1;
    return transaction_write_text(transaction, "/etc/b", "new", ATTRIBUTES_KEPT, err);
}

/* Replace /etc/a and /etc/b under a journal, and then commit that or give it up. */
static void replace_both(bool commits)
{
    struct error err;
    struct root root;
    assert_int_equal(root_init(&root, scratch, &err), 0);
    struct file_plan *plan = file_plan_new(&root, &config, "trial");
    assert_int_equal(file_plan_add_file(plan, "/etc/a", 3, &err), 0);
    assert_int_equal(file_plan_add_file(plan, "/etc/b", 3, &err), 0);

    struct transaction *transaction = transaction_new_journalled(plan);
    assert_int_equal(transaction_begin(transaction, &err), 0);
    assert_int_equal(write_both(transaction, &err), 0);
    assert_int_equal(transaction_swap(transaction, &err), 0);
    int rc = commits ? transaction_commit(transaction, &err) : error_set(&err, "given up");
    assert_int_equal(transaction_end(transaction, rc, &err), commits ? 0 : -1);
    file_plan_free(plan);
    root_fini(&root);
}

#define A_FILE_AND_A_LINK \
    "mkdir -p etc state/work; printf old >etc/a; chmod 640 etc/a; ln -s a etc/b"

static void a_file_keeps_its_mode_and_a_link_lends_none(NO_STATE)
{
    shell(A_FILE_AND_A_LINK);
    replace_both(true);
    shell("test \"$(cat etc/a etc/b)\" = newnew");
    assert_int_equal(shell("stat -c %a etc/a"), 640);
    assert_int_equal(shell("stat -c %a etc/b"), 644);
}

static void what_is_not_committed_is_put_back(NO_STATE)
{
    shell(A_FILE_AND_A_LINK);
    replace_both(false);
    shell("test \"$(cat etc/a) $(readlink etc/b)\" = 'old a'");
    assert_int_equal(shell("ls -A etc | wc -l"), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_file_keeps_its_mode_and_a_link_lends_none),
        scratch_test(what_is_not_committed_is_put_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
