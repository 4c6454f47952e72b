/* Python's strings, dictionaries and instances, in a live process. Each gives 0 for no answer. */
#pragma once

#include "runtime/python/layout.h"

struct python_heap {
    struct remote *remote;
    const struct python_layout *layout;
};

/** The characters of a string. */
struct python_text {
    uint64_t offset; /* from the start of the object */
    uint64_t length;
    size_t width;
};

/** From the 32 bytes that begin with the type of an object. False unless it is a plain string. */
bool python_string_shape(const struct python_layout *layout, const void *start,
                         struct python_text *text_ret);

/** As UTF-8, which the caller frees. */
char *python_string(struct python_heap heap, uint64_t string);

/** The value in @dict of the key @name. It searches all keys. */
uint64_t python_dict_by_name(struct python_heap heap, uint64_t dict, const char *name);

/** The value in @dict, whose keys are all small integers, of the key @number. */
uint64_t python_dict_by_number(struct python_heap heap, uint64_t dict, uint64_t number);

/** The attribute @name of an instance of a class that is written in Python. */
uint64_t python_attribute(struct python_heap heap, uint64_t object, const char *name);
