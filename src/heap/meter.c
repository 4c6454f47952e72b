#include "heap/meter.h"

struct heap_meter *heap_meter_new(struct address_space *space)
{
    (void)space;
    return NULL;
}

void heap_meter_free(struct heap_meter *meter)
{
    free(meter);
}

bool heap_meter_read(struct heap_meter *meter, int64_t *bytes_ret)
{
    (void)meter, (void)bytes_ret;
    return false;
}
