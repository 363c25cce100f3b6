/* What a command of `muster` declares, and what it is given when it runs. */
#ifndef CLI_FRAME_COMMAND_H
#define CLI_FRAME_COMMAND_H
#include "cli/client/client.h"

enum exit_status { EXIT_DONE, EXIT_FAILED, EXIT_USAGE, EXIT_DEFERRED };

enum flag_type {
    FLAG_TEXT,
    FLAG_SWITCH,   /* Takes no value. */
    FLAG_LIST,     /* May be repeated. */
    FLAG_COUNT,    /* A whole number above 0. */
    FLAG_AMOUNT,   /* A whole number, or 0. */
    FLAG_SHARE,    /* As FLAG_AMOUNT; or a percentage, which stays text. */
    FLAG_DURATION, /* Stays text. */
};

/* A table ends with a row that has no name. */
struct flag {
    const char *name;
    const char *value; /* What help calls the value, unless `words` lists them all. */
    const char *help;
    enum flag_type type;
    const char *const *words;
    const char *stored_as; /* Its key in call->flags, if a common flag has the same name. */
    char letter;
    bool required;
};

struct call {
    const struct command *command;
    json_t *arguments; /* Texts, as many as the command allows. */
    json_t *flags;     /* By name, only those given: text, number, true or a list of texts. */
    bool json;         /* -o json */
    struct client *client;
    struct error *err;
};

/* A table ends with a row that has no name. */
struct command {
    const char *name; /* One word, or a resource and a verb: "host lock". */
    /* For help, and for counting: "NAME" is needed, "[NAME]" is optional, "NAME..." repeats. */
    const char *arguments;
    const char *summary;
    const char *example;
    const struct flag *flags;
    /* Returns an exit status, or -1 for EXIT_FAILED. -1 and EXIT_USAGE show call->err. */
    int (*run)(struct call *call);
};

static inline const char *call_argument(const struct call *call, size_t index)
{
    return json_string_value(json_array_get(call->arguments, index));
}

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Fill in `err` and yield EXIT_USAGE. */
#define usage_error(err, ...) (error_invalid((err), __VA_ARGS__), EXIT_USAGE)
#endif
