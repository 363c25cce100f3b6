/* Inventories beyond the recorded ones, which tests/e2e/cli/test_host_import.py covers. */
#include "formats/inventory.h"

#include <stdio.h>

#include "base/rng.h"
#include "unit.h"

#define SECRET "hunter2"

struct example {
    const char *text, *outcome;
};

static void describe_host(struct buf *out, const char *name, json_t *host)
{
    buf_printf(out, "%s%s", out->length ? " " : "", name);
    json_t *groups = json_object_get(host, "groups");
    for (size_t i = 0; i < json_array_size(groups); i++)
        buf_printf(out, "/%s", json_string_value(json_array_get(groups, i)));
    if (json_object_size(host) > 1)
        buf_printf(out, "@%s", json_get_text_or(host, "address", "?"));
}

/* "HOST/GROUP/GROUP@ADDRESS HOST...", or the error. */
static const char *outcome(const char *text, size_t length)
{
    static char seen[1024];
    struct error err;
    struct buf out = {0};
    json_t *inventory = inventory_parse("f", text, length, &err), *host;
    const char *name;
    json_object_foreach(json_object_get(inventory, "hosts"), name, host)
        describe_host(&out, name, host);
    snprintf(seen, sizeof(seen), "%s", inventory ? buf_text(&out) : err.text);
    json_decref(inventory);
    buf_fini(&out);
    return seen;
}

static const struct example good[] = {
    {"[1:2]w[y:A]:22 a=b", "1wA 1wy 1wz 2wA 2wy 2wz"},
    {"2001:db8::\n[2001:db8::[8:9]]:22\n::[a:b]", "2001:db8:: 2001:db8::8 2001:db8::9 ::a ::b"},
    {"[g]\rh\r[p:children]\rg # c", "h/g/p"},
    {"h ansible_host=a\n[g]\nh x='y z' ansible_host=\"'b'\" # ansible_host=c", "h/g@b"},
    {"a\nb ansible_host=None\n[all:vars]\nansible_host = 'x' # c", "a@x b"},
    {"a\nb\n[g]\nb\n[ungrouped:vars]\nansible_host=u\n[all:vars]\nansible_host=x", "a@u b/g@x"},
    {"[b]\nh\n[a]\nh\n[b:vars]\nansible_host=b\n[a:vars]\nansible_host=a", "h/a/b@b"},
    {"[b]\nh\n[a]\nh\n[b:vars]\nansible_host=b\n[a:vars]\nansible_host=a\n"
     "ansible_group_priority=2 # c",
     "h/a/b@a"},
    {"[a]\nh\n[z:children]\na\n[a:vars]\nansible_host=a\n[z:vars]\nansible_host=z\n"
     "ansible_group_priority=9",
     "h/a/z@a"},
    {"[g]\nh\n[g:vars]\nansible_host={{ inventory_hostname }}.example.net", "h/g@?"},
    {"g: {hosts: h, vars: {ansible_host: '[::1]', p: !unsafe x}}", "h/g@::1"},
    {"g:\n hosts:\n  h: &v {ansible_host: !vault $ANSIBLE_VAULT;1.1}\n  i: {<<: *v}",
     "h/g@? i/g@?"},
    {"{\"g\": {\"hosts\": [\"h\"]}, \"p\": {\"children\": [\"g\"]},\n\t\"_meta\": {\"hostvars\": "
     "{\"h\": {\"ansible_host\": {\"__ansible_unsafe\": \"a\"}}}}}",
     "h/g/p@a"},
    {"h ansible_ssh_host=old ansible_host=new\ni ansible_ssh_host=None ansible_host=new",
     "h@old i@new"},
    {"[g]\nh ansible_host=own\n[g:vars]\nansible_ssh_host=old", "h/g@old"},
    {"g: {hosts: {h: {ansible_ssh_host: ~}, i: }, vars: {ansible_ssh_host: old, ansible_host: "
     "new}}",
     "h/g@new i/g@old"},
    {"\u200B[g]\u00A0\n\u00A0h\u00A0p=q\u00A0ansible_\u200Bhost=a\u00A0#\u00A0c\u2028i\uFEFF",
     "h/g@a i/g"},
    {"h city=New\u00A0York note=it\u2019s x=\u201Ca # b\u201D ansible_host=\u2018a\u2019", "h@a"},
    {"h\n[all:vars]\nansible_host\u00A0=\u00A0\u201Ca\u201D", "h@a"},
    {"g:\u00A0\n\u00A0hosts:\n\u00A0 h: {p: q,\u00A0ansible_host:\u00A0\u201Ca\u201D}\n vars:\n  "
     "p: q:\u00A0r",
     "h/g@a"},
};

static void reads_hosts_groups_and_addresses(NO_STATE)
{
    for (size_t i = 0; i < ARRAY_LEN(good); i++)
        assert_string_equal(outcome(good[i].text, strlen(good[i].text)), good[i].outcome);
}

static void refuses_a_broken_file_with_its_line_and_no_secret(NO_STATE)
{
    static const struct example broken[] = {
        {"", "f: the inventory names no host"},
        {"#!/bin/sh\n", "f:1: this is a script"},
        {"a\r\n\r\nh p=x " SECRET, "f:3: expected KEY=VALUE"},
        {"h p='" SECRET, "f:1: a quote is never closed"},
        {"h p=" SECRET " \\\n q=r", "f:1: a host's line cannot be continued"},
        {"h ansible_host=\"a p=" SECRET "\"", "f:1: ansible_host must be"},
        {"h ansible_ssh_host=u@a", "f:1: ansible_ssh_host must be"},
        {"h p=" SECRET "\xA0"
         "ansible_host=a",
         "f:1: a no-break space that is not UTF-8"},
        {"[g]\np=" SECRET, "f:2: expected a host's name"},
        {"[g:children]\np=" SECRET, "f:2: expected one group's name"},
        {"[all:vars]\n" SECRET, "f:2: expected KEY=VALUE"},
        {"[all:vars]\nansible_group_priority=x", "f:2: ansible_group_priority must be"},
        {"[g]\nh:", "f:2: host name \"h:\""},
        {"[g x]", "f:1: write a section"},
        {"[g", "f:1: write a section"},
        {"[g] ; text", "f:1: write a section"},
        {"[g:foo]", "f:1: unknown type of section"},
        {"[2001:db8::1]", "f:1: unknown type of section"},
        {"h\n[z:vars]\n[g:children]\na", "f:2: the group z is never declared"},
        {"[a:children]\nb\n[b:children]\na", "f:4: as a child of b, the group a would hold itself"},
        {"[a:children]\nall", "f:2: the group all cannot be a child"},
        {"h[01:100]", "f:1: the range [01:100] starts with a zero"},
        {"h[1:]", "needs a start and an end"},
        {"h[1-3]", "needs a start and an end"},
        {"h[1:c]", "two numbers or two single letters"},
        {"h[c:a]", "runs backwards"},
        {"h[3:1]", "runs backwards"},
        {"h[1:3:0]", "a step of 1 or more"},
        {"h[1:3", "never closed"},
        {"h[0:999]-[0:999]-[0:999999999999]", "f:1: the inventory exceeds the limit of 10,000"},
        {"g:\n hosts:\n  - h", "f:2:2: expected a mapping, not a list"},
        {"g:\n host:\n  h:", "f:2:2: unknown key of a group"},
        {"g:\n hosts:\n  h:\n  p: " SECRET, "f:4:3: expected a mapping of variables"},
        {"g:\n hosts:\n  h:\n  h:", "f:4:3: the key \"h\" is repeated"},
        {"g:\n vars:\n  p: !" SECRET, "f:3:6: YAML reads this as a tag"},
        {"g:\n vars:\n  p: *" SECRET, "f:3:6: no anchor"},
        {"g:\n vars:\n  ansible_host: [a]", "f:3:3: ansible_host must be text"},
        {"a:\n children:\n  b:\n   children:\n    a:", "f:5:5: as a child of b"},
        {"plugin: nmap", "f:1:1: this sets up a plugin"},
        {"{\"_meta\": {}, \"g\": {\"hosts\": [\"a\",\n\"b!\"]}}", "f:2:1: host name"},
    };
    for (size_t i = 0; i < ARRAY_LEN(broken); i++) {
        const char *error = outcome(broken[i].text, strlen(broken[i].text));
        assert_contains(error, broken[i].outcome);
        assert_null(strstr(error, SECRET));
    }
}

static void bounds_a_chain_of_groups(NO_STATE)
{
    struct buf text = {0};
    buf_add_text(&text, "[g0]\nh\n[all:vars]\nansible_host=a\n");
    for (int i = 1; i < INVENTORY_GROUPS_MAX; i++)
        buf_printf(&text, "[g%d:children]\ng%d\n", i, i - 1);
    assert_contains(outcome(text.data, text.length), "h/g0/g1/");
    buf_add_text(&text, "[one-more]\n");
    assert_contains(outcome(text.data, text.length), "limit of 10,000 groups");
    buf_fini(&text);
}

static void answers_any_damaged_file(NO_STATE)
{
    static const char symbols[] = "[]:'\"\\#= \n{}-0a\xff";
    struct rng rng = {1};
    for (int round = 0; round < 20000; round++) {
        struct buf text = {0};
        buf_add_text(&text, good[rng_next(&rng) % ARRAY_LEN(good)].text);
        for (int64_t edits = rng_between(&rng, 1, 3); edits > 0; edits--)
            text.data[rng_next(&rng) % text.length] = symbols[rng_next(&rng) % sizeof(symbols)];
        struct error err;
        json_t *inventory = inventory_parse("f", text.data, text.length, &err);
        assert_true(inventory ? json_object_size(json_object_get(inventory, "hosts")) > 0
                              : text_starts_with(err.text, "f:"));
        json_decref(inventory);
        buf_fini(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_hosts_groups_and_addresses),
        cmocka_unit_test(refuses_a_broken_file_with_its_line_and_no_secret),
        cmocka_unit_test(bounds_a_chain_of_groups),
        cmocka_unit_test(answers_any_damaged_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
