/* muster-sim: plays scenarios, each with one seed after another. */
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "stories/story.h"
#include "sys/options.h"

#define SIZE_MAX_ALLOWED 1000000

static const struct suite {
    const char *name;
    const struct scenario *scenarios;
} suites[] = {
    {"audits", audit_stories}, {"standing", standing_stories}, {"health", health_stories},
    {"guards", guard_stories}, {"rollouts", rollout_stories},  {"trials", trial_stories},
    {"waves", wave_stories},   {"undo", undo_stories},         {"enforce", enforce_stories},
    {"code", code_stories},    {"clocks", clock_stories},      {"polled", polled_stories},
    {"orders", order_runs},    {"episodes", episode_runs},     {"chaos", chaos_runs},
    {"changes", change_runs},  {"scale", scale_runs},          {"work", work_stories},
};

/* A zero leaves the choice to the scenario. */
struct options {
    const char *scenario;
    int64_t seed, seeds, size;
    bool tracing;
};

static _Noreturn void print_help(void)
{
    puts("usage: muster-sim [--scenario NAME] [--seed N] [--seeds N] [--size N] [--trace]\n\n"
         "  --scenario  a suite or one of its scenarios; default all\n"
         "  --seed      the first seed; given alone, the only one\n"
         "  --seeds     how many seeds to play\n"
         "  --size      the number of sites or hosts, for the scenarios marked *\n"
         "  --trace     print all that happens\n");
    for (const struct suite *suite = suites; suite < suites + ARRAY_LEN(suites); suite++) {
        printf("%s:", suite->name);
        for (const struct scenario *scenario = suite->scenarios; scenario->name; scenario++)
            printf(" %s%s", scenario->name, scenario->size ? "*" : "");
        putchar('\n');
    }
    exit(EXIT_SUCCESS);
}

static int64_t read_count(int64_t min, int64_t max)
{
    struct error err;
    int64_t count = 0;
    if (text_to_count(optarg, min, max, &count, &err) < 0)
        options_refuse(err.text);
    return count;
}

static struct options read_options(int argc, char **argv)
{
    static const struct option known[] = {
        {"scenario", required_argument, NULL, 'c'},
        {"seed", required_argument, NULL, 's'},
        {"seeds", required_argument, NULL, 'n'},
        {"size", required_argument, NULL, 'z'},
        {"trace", no_argument, NULL, 't'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct options options = {0};
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (option == 'c')
            options.scenario = optarg;
        else if (option == 's')
            options.seed = read_count(1, UINT32_MAX);
        else if (option == 'n')
            options.seeds = read_count(1, UINT32_MAX);
        else if (option == 'z')
            options.size = read_count(1, SIZE_MAX_ALLOWED);
        else if (option == 't')
            options.tracing = true;
        else if (option == 'h')
            print_help();
        else
            options_refuse(NULL);
    }
    if (optind < argc)
        options_refuse("name a scenario with --scenario");
    return options;
}

static void play(const struct scenario *scenario, const struct options *options)
{
    uint64_t seeds = options->seeds                      ? (uint64_t)options->seeds
                     : options->seed || !scenario->seeds ? 1
                                                         : scenario->seeds;
    struct coverage coverage = {0};
    struct run run = {.scenario = scenario->name,
                      .coverage = &coverage,
                      .seed = options->seed ? (uint64_t)options->seed : 1,
                      .size = options->size ? (size_t)options->size : scenario->size,
                      .tracing = options->tracing};
    for (uint64_t played = 0; played < seeds; played++, run.seed++) {
        struct world *world = world_new(run);
        scenario->play(world);
        world_free(world);
    }
    if (scenario->seeds_per_sight && seeds >= scenario->seeds &&
        !coverage_report(&coverage, 1 + seeds / scenario->seeds_per_sight)) {
        printf("%s: FAILED, as its seeds have not taken every path\n", scenario->name);
        exit(EXIT_FAILURE);
    }
    printf("%s: passed with %s\n", scenario->name, count_of(seeds, "seed").text);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    json_setup();
    struct options options = read_options(argc, argv);
    const char *wanted = options.scenario;
    bool found = false;
    for (const struct suite *suite = suites; suite < suites + ARRAY_LEN(suites); suite++) {
        for (const struct scenario *scenario = suite->scenarios; scenario->name; scenario++) {
            if (!wanted || text_equal(wanted, suite->name) || text_equal(wanted, scenario->name)) {
                play(scenario, &options);
                found = true;
            }
        }
    }
    if (!found)
        options_refuse("there is no such scenario");
    return EXIT_SUCCESS;
}
