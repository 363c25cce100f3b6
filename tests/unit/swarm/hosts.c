#include "unit.h"

#include "swarm/hosts.h"

static void expect_script(const char *script, const char *outcome, int64_t delay_ms)
{
    struct probe_finding finding;
    struct buf text = {0};
    json_t *input = json_pack("{s[sss]}", "run", "/bin/sh", "-c", script);
    struct hosts *hosts = hosts_read(NULL, &finding.error);
    hosts_probe(hosts, &(struct swarm_host){0}, "command", input, 5000, &finding);
    if (finding.facts)
        buf_printf(&text, "%d:%s", (int)json_get_int(finding.facts, "exit", -1),
                   json_get_text(finding.facts, "output"));
    assert_string_equal(finding.facts ? buf_text(&text) : finding.error_class, outcome);
    assert_int_equal(finding.delay_ms, delay_ms);
    buf_fini(&text);
    json_decref(finding.facts);
    json_decref(input);
    hosts_free(hosts);
}

static void scripts_end_as_they_would_in_a_shell(NO_STATE)
{
    expect_script("echo  a 'b;  c' \"d\"", "0:a b;  c d", 0);
    expect_script("sleep 0.25; echo a;sleep 1&&false", "1:a", 1250);
    expect_script("false && echo a && echo b; echo c", "0:c", 0);
    expect_script("echo a; exit 1; echo b", "1:a", 0);
    expect_script("", "0:", 0);
}

static void anything_else_is_a_probe_error(NO_STATE)
{
    static const char *const scripts[] = {"exit 2",     "uname",   "echo a | cat", "echo $HOME",
                                          "sleep soon", "echo 'a", "true &"};
    for (size_t i = 0; i < ARRAY_LEN(scripts); i++)
        expect_script(scripts[i], "failed", 0);
    expect_script("sleep 6", "timeout", 5000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scripts_end_as_they_would_in_a_shell),
        cmocka_unit_test(anything_else_is_a_probe_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
