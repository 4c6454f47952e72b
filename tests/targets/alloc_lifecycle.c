/* Allocates at every awkward moment of a process's life, and checks the counters each time. */
#include <dlfcn.h>
#include <malloc.h>
#include <sys/wait.h>

#include "attach-prof/counters.h"
#include "target.h"

static void check_counting(void)
{
    /* Looked up, since the library is preloaded and not linked. */
    const volatile struct attach_prof_counters *counters =
        dlsym(RTLD_DEFAULT, "attach_prof_counters");
    REQUIRE(counters);
    struct attach_prof_counters before = *counters;
    void *volatile block = malloc(100000);
    size_t size = malloc_usable_size(block);
    free(block);
    REQUIRE(counters->allocated_bytes == before.allocated_bytes + size);
    REQUIRE(counters->freed_bytes == before.freed_bytes + size);
    REQUIRE(counters->allocations == before.allocations + 1);
}

__attribute__((constructor)) static void before_main(void)
{
    REQUIRE(!dlerror());
    check_counting();
}

static void at_thread_exit(void *unused)
{
    (void)unused;
    check_counting();
}

static void *churn(void *key)
{
    pthread_setspecific(*(pthread_key_t *)key, key);
    for (int i = 0; i < 2000; i++)
        check_counting();
    return NULL;
}

static void fork_and_check(const char *program)
{
    pid_t child = fork();
    if (!child) {
        check_counting();
        execl(program, program, "child", (char *)NULL);
        _exit(1);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

int main(int argc, char **argv)
{
    REQUIRE(atexit(check_counting) == 0);
    if (argc > 1)
        return 0;
    pthread_key_t key;
    pthread_key_create(&key, at_thread_exit);
    for (int i = 0; i < 20; i++) {
        pthread_t thread = start_thread(churn, &key);
        fork_and_check(argv[0]);
        pthread_join(thread, NULL);
        void *library = dlopen("libm.so.6", RTLD_NOW);
        REQUIRE(library && dlclose(library) == 0);
    }
    say("survived");
    return 0;
}
