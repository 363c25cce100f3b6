#include "unit.h"

#include <stdio.h>

#include "base/rng.h"
#include "formats/yaml.h"

static void assert_bytes_read_as(const char *bytes, size_t length, const char *expected)
{
    struct error err;
    struct yaml_file *file = yaml_file_parse("f", bytes, length, &err);
    if (!file)
        fail_msg("%s", err.text);
    struct buf json = {0};
    json_write(&json, yaml_file_root(file));
    for (size_t i = 0; i < json.length; i++) {
        if (json.data[i] == '"')
            json.data[i] = '\'';
    }
    assert_string_equal(buf_text(&json), expected);
    buf_fini(&json);
    yaml_file_free(file);
}

/* `expected` is compact JSON with single quotes. */
static void assert_reads_as(const char *text, const char *expected)
{
    assert_bytes_read_as(text, strlen(text), expected);
}

static void assert_refused(const char *text, const char *place, const char *part)
{
    struct error err;
    assert_null(yaml_file_parse("f", text, strlen(text), &err));
    assert_int_equal(err.kind, ERROR_INVALID);
    assert_contains(err.text, place);
    assert_contains(err.text, part);
}

static void scalars_keep_their_spelling(NO_STATE)
{
    assert_reads_as("[0644, 1.10, no, 1e3, 01:00, Zürich, !!str null, 'null', '']",
                    "['0644','1.10','no','1e3','01:00','Zürich','null','null','']");
    assert_reads_as("a:\nb: ~\nnull: null\n", "{'a':null,'b':null,'null':null}");
}

static void files_are_taken_as_people_save_them(NO_STATE)
{
    static const char *const forms[] = {
        "a: |\n  é\nb: |\n  x\n",
        "\uFEFFa: |\n  é\nb: |\n  x\n",
        "a: |\r\n  é\r\nb: |\r\n  x\r\n",
        "a: |\r  é\rb: |\r  x\r",
        "a: |\n  é\nb: |\n  x",
        "# title\n---\n---\na: \"é\\n\" # note\nb: \"x\\n\"\n...\n---\n# nothing\n",
        "{\n\t\"a\": \"\\u00e9\\n\",\n\t\"b\":\"x\\n\"\n}",
    };
    for (size_t i = 0; i < ARRAY_LEN(forms); i++)
        assert_reads_as(forms[i], "{'a':'é\\n','b':'x\\n'}");
    assert_reads_as("", "null");
    assert_reads_as("# only a comment", "null");
    assert_reads_as("[\"\\ud83d\\ude00\", \"\\\\ud83d\"]", "['😀','\\\\ud83d']");
}

static void utf16_is_read_with_or_without_a_mark(NO_STATE)
{
    assert_bytes_read_as("\xFF\xFE[\0\xE9\0]\0", 8, "['é']");
    assert_bytes_read_as("\xFE\xFF\0[\0\xE9\0]", 8, "['é']");
    assert_bytes_read_as("[\0\xE9\0]\0", 6, "['é']");

    struct error err;
    assert_null(yaml_file_parse("f", "\xFF\xFE#\0\n\0\0\xD8x\0", 10, &err));
    assert_contains(err.text, "f:2:1: this is not valid UTF-16LE");
}

static void merges_yield_to_own_keys_and_earlier_mappings(NO_STATE)
{
    assert_reads_as("- &a {x: a, y: a}\n- &b {y: b, z: b}\n- {<<: [*a, *b], x: own}\n- {'<<': *b}",
                    "[{'x':'a','y':'a'},{'y':'b','z':'b'},{'x':'own','y':'a','z':'b'},"
                    "{'<<':{'y':'b','z':'b'}}]");
}

static void a_tab_that_indents_nothing_is_ignored(NO_STATE)
{
    assert_reads_as("\t\na:\n\t# one\n  b: 1\n  \t\r\n \t # two\n  c: 2\n\t",
                    "{'a':{'b':'1','c':'2'}}");
    assert_reads_as("a: |\n  x\n\t\n  y\n\t# end\nb:\n  \t\n  c: 1\n",
                    "{'a':'x\\n\\ny\\n','b':{'c':'1'}}");
    assert_refused("a:\n\t\n\tb: 1\n", "f:3:1: ", "indent with spaces");
}

static void a_tab_in_a_block_is_content(NO_STATE)
{
    assert_reads_as("a: |\n  all:\n\n  \t# make\n  \t\n", "{'a':'all:\\n\\n\\t# make\\n\\t\\n'}");
    assert_reads_as("a:\n    |\n  x\n  \t# y\n", "{'a':'x\\n\\t# y\\n'}");
    assert_reads_as("- a: |\n    x > y\n    z\n    \t\n", "[{'a':'x > y\\nz\\n\\t\\n'}]");
}

static void mistakes_are_refused_with_their_place(NO_STATE)
{
    assert_refused("a: 1\nb: 2\na: 3\n", "f:3:1: ", "\"a\" is repeated, first on line 1");
    assert_refused("a: &a {}\nb:\n  <<: *a\n  <<: *a\n", "f:4:3: ", "first on line 3");
    assert_refused("a:\n\tb: 1\n", "f:2:1: ", "indent with spaces");
    assert_refused("a:\r\n  b: 1\r\n  \tc: 2\r\n", "f:3:3: ", "indent with spaces");
    assert_refused("a:\n  b:\u00A0c\n  d: e\n", "f:2:5: ", "no-break space");
    assert_refused("```yaml\na: 1\n```\n", "f:1:1: ", "code fence");
    assert_refused("a: 1\n---\nb: 2\n", "f:2:1: ", "second document");
    assert_refused("a: &x [1, *x]\n", "f:1:11: ", "inside its own anchor");
    assert_refused("a: *x\n", "f:1:4: ", "no anchor &x");
    assert_refused("a:\n  <<: text\n", "f:2:3: ", "takes a mapping");
    assert_refused("select: !legacy\n", "f:1:9: ", "put quotes");
    assert_refused("version: >= 3.0\n", "f:1:", "put quotes");
    assert_refused("a: {b: conf/${host}}\n", "f:1:", "put quotes");
    assert_refused("a: \"open\nb: 1\n", "starts on line 1", "close the quotes");
    assert_refused("[a]: 1\n", "f:1:1: ", "a key must be text");
    assert_refused("a: 1\nb: Z\xFCrich\n", "f:2:", "save the file as UTF-8");
    assert_refused("a: \033[2J\n", "f:1:4: ", "U+001B");
    assert_refused("a: \"\\0\"\n", "f:1:4: ", "NUL");
}

static void depth_and_expansion_are_bounded(NO_STATE)
{
    struct buf text = {0};
    for (int i = 0; i < 1000000; i++)
        buf_add_char(&text, '[');
    assert_refused(text.data, "f:1:65: ", "deeper than the limit of 64");

    buf_truncate(&text, 0);
    buf_add_text(&text, "- &n0 []\n");
    for (int i = 1; i < 100; i++)
        buf_printf(&text, "- &n%d [*n%d]\n", i, i - 1);
    assert_refused(text.data, "f:64:", "deeper than the limit of 64");

    buf_truncate(&text, 0);
    buf_add_text(&text, "- &n0 x\n");
    for (int i = 1; i < 40; i++)
        buf_printf(&text, "- &n%d [*n%d, *n%d]\n", i, i - 1, i - 1);
    assert_refused(text.data, "f:", "limit of 256 MiB");
    buf_fini(&text);
}

static void pointers_lead_to_keys(NO_STATE)
{
    static const char text[] = "# title\n"
                               "base: &base {mode: x}\n"
                               "checks:\n"
                               "  a/b~:\n"
                               "    <<: *base\n"
                               "    run: [one,\n"
                               "          two]\n"
                               "    empty:\n"
                               "  copy: *base\n";
    static const char *const rows[][2] = {
        {"", "f:2:1: bad"},
        {"/checks/a~1b~0", "f:4:3: bad"},
        {"/checks/a~1b~0/run/1", "f:7:11: bad"},
        {"/checks/a~1b~0/run/9", "f:6:5: bad"},
        {"/checks/a~1b~0/empty/deeper", "f:8:5: bad"},
        {"/checks/a~1b~0/mode", "f:2:14: bad"},
        {"/checks/copy/mode", "f:2:14: bad"},
        {"/checks/copy/missing", "f:9:3: bad"},
    };
    struct error err;
    struct yaml_file *file = yaml_file_parse("f", text, strlen(text), &err);
    assert_non_null(file);
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        error_invalid(&err, "bad");
        snprintf(err.pointer, sizeof(err.pointer), "%s", rows[i][0]);
        yaml_file_blame(file, &err);
        assert_string_equal(err.text, rows[i][1]);
    }
    yaml_file_free(file);
}

static json_t *random_text(struct rng *rng)
{
    static const char *const pieces[] = {
        "a",
        " ",
        "\n",
        "\r",
        "\t",
        "#",
        ": ",
        "- ",
        "'",
        "\"",
        "\\",
        "null",
        "~",
        "<<",
        "0644",
        "---",
        "...",
        "&",
        "*",
        "!",
        "|",
        ">",
        "{",
        "]",
        ",",
        "%",
        "?",
        "é",
        "😀",
        "\033",
        "\x7F",
        "\xC2\x85",
        "\xC2\xA0",
        "\xE2\x80\xA8",
        "\xEF\xBB\xBF",
        "\\ud83d",
    };
    struct buf text = {0};
    for (int64_t count = rng_between(rng, 0, 6); count > 0; count--)
        buf_add_text(&text, pieces[rng_next(rng) % ARRAY_LEN(pieces)]);
    json_t *value = json_string(buf_text(&text));
    buf_fini(&text);
    return value;
}

static json_t *random_value(struct rng *rng, int depth)
{
    int64_t shape = rng_between(rng, 0, depth > 0 ? 7 : 3);
    if (shape < 4)
        return shape == 0 ? json_null() : random_text(rng);
    json_t *node = shape < 6 ? json_array() : json_object();
    for (int64_t count = rng_between(rng, 0, 4); count > 0; count--) {
        json_t *key = random_text(rng), *item = random_value(rng, depth - 1);
        if (json_is_array(node))
            json_array_append_new(node, item);
        else
            json_put(node, json_string_value(key), item);
        json_decref(key);
    }
    return node;
}

static void what_is_written_reads_back(NO_STATE)
{
    for (unsigned seed = 1; seed <= 5000; seed++) {
        struct rng rng = {seed};
        json_t *value = json_pack("{so}", "top", random_value(&rng, 3));
        struct buf text = {0};
        struct error err = {0};
        yaml_write(&text, value);
        struct yaml_file *file = yaml_file_parse("f", text.data, text.length, &err);
        if (!file || !json_equal(value, yaml_file_root(file)))
            fail_msg("seed %u: %s\n%s", seed, err.text, text.data);
        yaml_file_free(file);
        buf_fini(&text);
        json_decref(value);
    }
}

static void text_that_looks_typed_is_quoted(NO_STATE)
{
    json_t *value = json_pack("{ss ss si sb s[ss] ss}", "mode", "0644", "country", "no", "limit", 5,
                              "absent", 1, "run", "echo", "a, b", "content", "one\ntwo\n");
    struct buf text = {0};
    yaml_write(&text, value);
    assert_string_equal(text.data, "mode: \"0644\"\ncountry: \"no\"\nlimit: 5\nabsent: true\n"
                                   "run: [echo, 'a, b']\ncontent: |\n  one\n  two\n");
    buf_fini(&text);
    json_decref(value);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scalars_keep_their_spelling),
        cmocka_unit_test(files_are_taken_as_people_save_them),
        cmocka_unit_test(a_tab_that_indents_nothing_is_ignored),
        cmocka_unit_test(a_tab_in_a_block_is_content),
        cmocka_unit_test(utf16_is_read_with_or_without_a_mark),
        cmocka_unit_test(merges_yield_to_own_keys_and_earlier_mappings),
        cmocka_unit_test(mistakes_are_refused_with_their_place),
        cmocka_unit_test(depth_and_expansion_are_bounded),
        cmocka_unit_test(pointers_lead_to_keys),
        cmocka_unit_test(what_is_written_reads_back),
        cmocka_unit_test(text_that_looks_typed_is_quoted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
