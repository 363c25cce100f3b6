#include "sys/process.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEFAULT_PATH "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static size_t count_texts(const char *const *texts)
{
    size_t count = 0;
    while (texts && texts[count])
        count++;
    return count;
}

static bool is_passed_on(const char *variable)
{
    static const char *const starts[] = {
        "PATH=",        "HOME=",     "TZ=",         "TMPDIR=",      "http_proxy=",
        "https_proxy=", "no_proxy=", "HTTP_PROXY=", "HTTPS_PROXY=", "NO_PROXY=",
    };
    for (size_t i = 0; i < ARRAY_LEN(starts); i++) {
        if (text_starts_with(variable, starts[i]))
            return true;
    }
    return false;
}

/* Programs disagree on which of two variables of one name counts, so we never pass both. */
static bool is_given(const struct process_spec *spec, const char *variable)
{
    size_t name_length = strcspn(variable, "=") + 1;
    for (const char *const *given = spec->variables; given && *given; given++) {
        if (strncmp(*given, variable, name_length) == 0)
            return true;
    }
    return false;
}

/* The caller frees the list, but not its texts. */
static const char **make_environment(const struct process_spec *spec)
{
    size_t own = count_texts((const char *const *)environ), given = count_texts(spec->variables);
    const char **list = xcalloc(own + given + 3, sizeof(*list)), **next = list;

    for (size_t i = 0; i < given; i++)
        *next++ = spec->variables[i];
    for (size_t i = 0; i < own; i++) {
        if ((spec->whole_environment || is_passed_on(environ[i])) && !is_given(spec, environ[i]))
            *next++ = environ[i];
    }
    if (!getenv("PATH") && !is_given(spec, "PATH="))
        *next++ = DEFAULT_PATH;
    if (!spec->whole_environment && !is_given(spec, "LANG="))
        *next = "LANG=C.UTF-8";
    return list;
}

/* Returns an errno value. No source may be below `count`, or one move could undo another. */
static int spawn(const struct process_spec *spec, const int *sources, int count, pid_t *pid)
{
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    posix_spawn_file_actions_t actions;
    int failure = posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd < count && !failure; fd++)
        failure = sources[fd] < 0
                      ? posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0)
                      : posix_spawn_file_actions_adddup2(&actions, sources[fd], fd);
    if (!failure)
        failure = posix_spawn_file_actions_addclosefrom_np(&actions, count);
    if (!failure && spec->folder)
        failure = posix_spawn_file_actions_addchdir_np(&actions, spec->folder);

    const char **environment = make_environment(spec);
    if (!failure)
        failure = posix_spawnp(pid, spec->argv[0], &actions, &attributes, (char *const *)spec->argv,
                               (char *const *)environment);
    free(environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

static void close_all(const int *descriptors, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    }
}

/* PR_SET_PDEATHSIG reaches one process, not a group. A pipe does better: when one end closes, the
 * kernel signals the owner of the other, and that may be a group. We hold both ends and arm both,
 * since a dying process closes them in no promised order. */
static void arm_tether(const struct process *process)
{
    for (size_t i = 0; i < ARRAY_LEN(process->tether); i++) {
        fcntl(process->tether[i], F_SETOWN, -process->pid);
        fcntl(process->tether[i], F_SETSIG, SIGKILL);
        fcntl(process->tether[i], F_SETFL, O_ASYNC);
    }
}

int process_start(const struct process_spec *spec, const int *descriptors, size_t count,
                  struct process *process, struct error *err)
{
    assert(count > STDERR_FILENO && count <= PROCESS_DESCRIPTORS_MAX);
    *process = (struct process){.tether = {-1, -1}};
    int failure = spec->may_outlive_us || pipe2(process->tether, O_CLOEXEC) == 0 ? 0 : errno;

    int sources[PROCESS_DESCRIPTORS_MAX];
    for (size_t i = 0; i < count; i++) {
        sources[i] = descriptors[i] < 0 ? -1 : fcntl(descriptors[i], F_DUPFD_CLOEXEC, (int)count);
        if (descriptors[i] >= 0 && sources[i] < 0)
            failure = errno;
    }
    if (!failure)
        failure = spawn(spec, sources, (int)count, &process->pid);
    close_all(sources, count);

    if (failure) {
        close_all(process->tether, ARRAY_LEN(process->tether));
        return error_from_errno(err, failure, "cannot start the program");
    }
    if (!spec->may_outlive_us)
        arm_tether(process);
    return 0;
}

void process_signal(const struct process *process, int number)
{
    assert(process->pid > 0);
    kill(-process->pid, number);
}

void process_kill(const struct process *process)
{
    process_signal(process, SIGKILL);
}

bool process_reap(struct process *process, bool wait)
{
    int status = 0;
    pid_t ended = (pid_t)TEMP_FAILURE_RETRY(waitpid(process->pid, &status, wait ? 0 : WNOHANG));
    if (ended == 0)
        return false;

    /* A status that someone else took must not pass for success. */
    bool exited = ended > 0 && WIFEXITED(status);
    process->ending = exited ? PROCESS_EXITED : PROCESS_SIGNALLED;
    process->code = exited ? WEXITSTATUS(status) : WTERMSIG(status);
    process->pid = 0;
    close_all(process->tether, ARRAY_LEN(process->tether));
    return true;
}

struct phrase process_ending_text(enum process_ending ending, int code)
{
    struct phrase phrase = {0};
    const char *name = ending == PROCESS_SIGNALLED ? sigdescr_np(code) : NULL;
    switch (ending) {
    case PROCESS_EXITED:
        snprintf(phrase.text, sizeof(phrase.text), "exited with %d", code);
        break;
    case PROCESS_SIGNALLED:
        snprintf(phrase.text, sizeof(phrase.text), "was killed by signal %d (%s)", code,
                 name ? name : "unnamed");
        break;
    case PROCESS_TIMED_OUT:
        return (struct phrase){"did not end in time"};
    case PROCESS_OVERFLOWED:
        return (struct phrase){"printed too much"};
    }
    return phrase;
}
