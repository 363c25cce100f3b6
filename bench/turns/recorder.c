#include "recorder.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/mem.h"

#define TURN_US_MAX 100000 /* scripts/lib/turns.py has the same limit. */
#define NS_PER_US 1000
#define US_PER_SECOND 1000000

#define FRAMES_MAX 48
#define LINE_BYTES_MAX 8192 /* A longer line loses its outer frames. */
#define SAMPLES_MAX 20      /* Stacks of one turn. One that never ends must not fill the disk. */
#define STACKS_MAX 1024     /* That are remembered. Further ones are written each time. */

static const char *const phase_names[PHASE_COUNT] = {"starting", "serving", "stopping"};

static _Thread_local bool watching;

static struct {
    int fd;
    timer_t overrun; /* On the thread's CPU clock. */
    enum phase phase;
    int64_t turn_began_us, longest_us[PHASE_COUNT];
    int samples;
    uint64_t stacks[STACKS_MAX]; /* Hashes of those that have been written. */
    size_t stack_count;
} recorder;

/* It is filled without allocating, since a signal handler uses it. */
struct line {
    char text[LINE_BYTES_MAX];
    size_t length;
};

struct stack {
    void *frames[FRAMES_MAX];
    int depth;
};

PRINTF_LIKE(2, 3) static void line_add(struct line *line, const char *format, ...)
{
    size_t room = sizeof(line->text) - line->length;
    va_list args;
    va_start(args, format);
    int length = vsnprintf(line->text + line->length, room, format, args);
    va_end(args);
    if (length > 0 && (size_t)length < room)
        line->length += (size_t)length;
}

/* The program itself has the empty name. */
static void line_add_stack(struct line *line, const struct stack *stack)
{
    for (int i = 0; i < stack->depth; i++) {
        Dl_info info;
        struct link_map *object;
        if (dladdr1(stack->frames[i], &info, (void **)&object, RTLD_DL_LINKMAP))
            line_add(line, "\t%s+%" PRIxPTR, object->l_name,
                     (uintptr_t)stack->frames[i] - (uintptr_t)object->l_addr);
    }
}

static void line_write(struct line *line)
{
    line->text[line->length++] = '\n';
    (void)!write(recorder.fd, line->text, line->length);
}

/* Asks the kernel directly, as some tests give the program a false clock. */
static int64_t cpu_us(void)
{
    struct timespec now = {0};
    syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &now);
    return (int64_t)now.tv_sec * US_PER_SECOND + now.tv_nsec / NS_PER_US;
}

/* Shows where a long turn spends its time, and leaves a trace of one that never ends. */
static void sample_overrun(int number)
{
    (void)number;
    int cause = errno;
    int64_t took_us = cpu_us() - recorder.turn_began_us;
    if (took_us > TURN_US_MAX && recorder.samples++ < SAMPLES_MAX) {
        struct stack stack;
        struct line line = {0};
        stack.depth = backtrace(stack.frames, FRAMES_MAX);
        line_add(&line, "busy\t%s\t%" PRId64, phase_names[recorder.phase], took_us);
        line_add_stack(&line, &stack);
        line_write(&line);
    }
    errno = cause;
}

bool recorder_is_watching(void)
{
    return watching;
}

void recorder_end_turn(void)
{
    if (!watching)
        return;
    int cause = errno;
    const struct timespec limit = {.tv_nsec = TURN_US_MAX * NS_PER_US};
    timer_settime(recorder.overrun, 0, &(struct itimerspec){limit, limit}, NULL);
    int64_t now_us = cpu_us(), took_us = now_us - recorder.turn_began_us;
    recorder.turn_began_us = now_us;
    recorder.samples = 0;

    int64_t *longest_us = &recorder.longest_us[recorder.phase];
    if (took_us > *longest_us || took_us > TURN_US_MAX) {
        struct line line = {0};
        line_add(&line, "turn\t%s\t%" PRId64, phase_names[recorder.phase], took_us);
        line_write(&line);
    }
    if (took_us > *longest_us)
        *longest_us = took_us;
    errno = cause;
}

void recorder_enter(enum phase phase)
{
    if (!watching || phase == recorder.phase || recorder.phase == PHASE_STOPPING)
        return;
    recorder_end_turn();
    recorder.phase = phase;
}

/* Returns whether the stack is new in this phase. */
static bool remember(const struct stack *stack)
{
    uint64_t hash = recorder.phase;
    for (int i = 0; i < stack->depth; i++)
        hash = hash * 1000003 + (uintptr_t)stack->frames[i];
    for (size_t i = 0; i < recorder.stack_count; i++) {
        if (recorder.stacks[i] == hash)
            return false;
    }
    if (recorder.stack_count < STACKS_MAX)
        recorder.stacks[recorder.stack_count++] = hash;
    return true;
}

void recorder_note_blocking(const char *function)
{
    if (!watching)
        return;
    int cause = errno;
    struct stack stack;
    stack.depth = backtrace(stack.frames, FRAMES_MAX);
    if (remember(&stack)) {
        struct line line = {0};
        line_add(&line, "blocked\t%s\t%s", phase_names[recorder.phase], function);
        line_add_stack(&line, &stack);
        line_write(&line);
    }
    errno = cause;
}

static void stop_watching(void)
{
    watching = false;
}

/* Anyone may read the file, since a test may run the program as another user. */
static int open_file(const char *folder)
{
    char *path = xasprintf("%s/%s-XXXXXX", folder, program_invocation_short_name);
    recorder.fd = mkostemp(path, O_APPEND | O_CLOEXEC);
    free(path);
    if (recorder.fd < 0 || fchmod(recorder.fd, 0644) < 0)
        return -1;

    const char *label = getenv("TURNS_LABEL");
    if (!label)
        label = getenv("PYTEST_CURRENT_TEST");
    char program[PATH_MAX] = "";
    (void)!readlink("/proc/self/exe", program, sizeof(program) - 1);
    struct line line = {0};
    line_add(&line, "program\t%s\t%.200s", program, label ? label : "");
    line_write(&line);
    return 0;
}

static int make_overrun_timer(void)
{
    void *frame;
    backtrace(&frame, 1); /* Its first call loads a library, which a signal handler must not do. */
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    event._sigev_un._tid = gettid(); /* Debian 12 has no public name for this member. */
    struct sigaction action = {.sa_handler = sample_overrun, .sa_flags = SA_RESTART};
    if (sigaction(SIGPROF, &action, NULL) < 0)
        return -1;
    return timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &recorder.overrun);
}

__attribute__((constructor)) static void start(void)
{
    const char *folder = getenv("TURNS_FOLDER");
    if (!folder)
        return;
    if (open_file(folder) < 0 || make_overrun_timer() < 0) {
        fprintf(stderr, "cannot record turns in %s: %s\n", folder, strerror(errno));
        return;
    }
    pthread_atfork(NULL, NULL, stop_watching);
    watching = true;
    recorder_end_turn();
}

__attribute__((destructor)) static void finish(void)
{
    recorder_end_turn();
}
