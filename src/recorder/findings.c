#include "recorder/findings.h"

struct findings {
    struct profile *profile;
};

struct findings *findings_new(struct profile *profile, uint32_t process_index,
                              struct process *process)
{
    (void)process_index;
    (void)process;
    struct findings *findings = MEM_NEW(struct findings);
    findings->profile = profile;
    return findings;
}

void findings_free(struct findings *findings)
{
    free(findings);
}

void findings_finish(struct findings *findings, struct address_space *space,
                     const struct seen_thread *threads, size_t count)
{
    (void)findings;
    (void)space;
    (void)threads;
    (void)count;
}
