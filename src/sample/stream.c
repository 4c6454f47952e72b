#include "sample/stream.h"

void stream_free(struct stream *stream)
{
    stack_pool_free(&stream->stacks);
    VEC_FREE(&stream->sinks);
    VEC_FREE(&stream->warnings);
    catalog_release(stream->catalog);
}

struct sample_process stream_new_process(struct stream *stream)
{
    return (struct sample_process){++stream->last_id, profile_unknown_process()};
}

struct sample_thread stream_new_thread(struct stream *stream, const struct sample_process *process)
{
    return (struct sample_thread){++stream->last_id, process, profile_unknown_thread(), NULL};
}

void stream_free_thread(struct stream *stream, struct sample_thread *thread)
{
    timeline_free(&thread->figures.timeline);
    stack_pool_release(&stream->stacks, TAKE(thread->last_stack));
}

void stream_send_process(struct stream *stream, const struct sample_process *process)
{
    VEC_FOREACH (sink, &stream->sinks) {
        if ((*sink)->set_process)
            (*sink)->set_process(*sink, process);
    }
}

void stream_send_thread(struct stream *stream, const struct sample_thread *thread)
{
    VEC_FOREACH (sink, &stream->sinks) {
        if ((*sink)->set_thread)
            (*sink)->set_thread(*sink, thread);
    }
}

void stream_send_sample(struct stream *stream, const struct sample *sample)
{
    VEC_FOREACH (sink, &stream->sinks) {
        if ((*sink)->add_sample)
            (*sink)->add_sample(*sink, sample);
    }
}

void stream_void_counters(struct stream *stream, const struct sample_process *process,
                          uint64_t after_id)
{
    VEC_FOREACH (sink, &stream->sinks) {
        if ((*sink)->void_counters)
            (*sink)->void_counters(*sink, process, after_id + 1, stream->last_id);
    }
}

void stream_hand_over_warnings(struct stream *stream, struct profile *period)
{
    size_t kept = 0;
    VEC_FOREACH (warning, &stream->warnings) {
        if ((*warning)->pid)
            profile_note(period, *warning);
        else
            stream->warnings.items[kept++] = *warning;
    }
    stream->warnings.count = kept;
}

void stream_note(struct stream *stream, const struct finding *finding)
{
    finding_list_add(&stream->warnings, finding_pool_add(&stream->catalog->findings, finding));
}
