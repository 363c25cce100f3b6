/* Runs a command to its end, and collects its output within limits of time and size. */
#ifndef SYS_PROCESS_RUN_H
#define SYS_PROCESS_RUN_H
#include "base/buf.h"
#include "sys/process.h"

/* A command says last why it failed, so only this much of the end of standard error is kept. */
#define PROCESS_ERRORS_BYTES_MAX 4096

struct process_limits {
    int64_t deadline_ms;
    size_t output_bytes_max;

    /* Keep a log and not an answer: standard error joins the output, and when that is full its
     * start is dropped and the command goes on. */
    bool as_log;

    /* Further descriptors for the command, which it gets as 3, 4 and so on. */
    const int *inputs;
    size_t input_count;
};

struct process_result {
    enum process_ending ending;
    int code; /* The exit status or the signal. */
    struct buf output;
    struct buf errors; /* The end of standard error. */
};

/* Run the command with an empty standard input, and block until it ends. Fails only if it cannot be
 * started; otherwise the caller must call process_result_fini(). */
int process_run(const struct process_spec *spec, const struct process_limits *limits,
                struct process_result *result, struct error *err);
void process_result_fini(struct process_result *result);
#endif
