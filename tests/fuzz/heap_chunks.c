/* A sound heap with the words that the input overwrites, and the pages that it swaps out. */
#include "model_heap.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE struct model_heap *model = model_new(size ? *data % 4 : 0);
    struct {
        uint16_t word, kind;
        int32_t value;
    } edit;
    for (size_t at = 1; at + sizeof(edit) <= size; at += sizeof(edit)) {
        memcpy(&edit, data + at, sizeof(edit));
        uint64_t *word = &model->words[edit.word % ARRAY_SIZE(model->words)];
        uint64_t value = (uint64_t)(int64_t)edit.value;
        if (edit.kind % 4 == 0)
            *word = value << edit.kind / 4 % 64;
        else if (edit.kind % 4 == 1)
            *word += value;
        else if (edit.kind % 4 == 2)
            *word = MODEL_BASE + value % (MODEL_END - MODEL_BASE);
        else
            model->is_swapped[edit.word % MODEL_PAGES] = true;
    }
    AUTO(heap_contents_free) struct heap_contents contents = {0};
    model_survey(model, &contents);
    return 0;
}
