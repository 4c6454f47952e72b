/* What HotSpot knows of a class. None of it is in the Java heap, so none of it moves. */
#pragma once

#include "runtime/hotspot/encodings.h"
#include "runtime/hotspot/layout.h"

/** A reader of @size @bytes that were copied from @vm. */
struct hotspot_stream hotspot_stream_of(const struct hotspot_vm *vm, const void *bytes,
                                        size_t size);

/** The text at @index of the constant pool @pool, which the caller frees; or NULL. */
char *hotspot_pool_text(const struct hotspot_vm *vm, uint64_t pool, uint32_t index);

/** Such as "java.lang.String", which the caller frees; or NULL. */
char *hotspot_class_name(const struct hotspot_vm *vm, uint64_t klass);

/** The offset of the instance field @name that @klass itself declares, or 0. It searches. */
uint32_t hotspot_class_field(const struct hotspot_vm *vm, uint64_t klass, const char *name);

/** @klass or that one of its superclasses which is called @name; or 0. */
uint64_t hotspot_class_ancestor(const struct hotspot_vm *vm, uint64_t klass, const char *name);
