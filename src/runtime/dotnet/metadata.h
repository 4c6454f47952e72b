/*
 * The names in an assembly's metadata (ECMA-335, partition II). Only the rows and strings that are
 * asked for are read, since each read may bring a page of the file into the target.
 */
#pragma once

#include "arch/code.h"

/** An assembly in memory. */
struct dotnet_image {
    struct code_reader memory;
    uint64_t base, size;
    bool is_mapped; /* its sections are at their addresses, not one after another as in the file */
};

struct dotnet_table {
    uint64_t start; /* in the image */
    uint32_t rows, row_bytes;
};

struct dotnet_metadata {
    struct dotnet_image image;
    uint64_t strings, strings_size;
    struct dotnet_table modules, types, methods, nestings;
    uint8_t string_bytes, type_bytes, method_bytes; /* the sizes of the indexes to each */
};

/** False if @image has no metadata that makes sense. Nothing has to be freed. */
bool dotnet_metadata_open(const struct dotnet_image *image, struct dotnet_metadata *metadata_ret);

/**
 * Such as "Shop.Ledger.Entry`1.Post", which the caller frees. NULL if it cannot be read, or if the
 * method in row @method does not belong to the type in row @type. Rows count from 1.
 */
char *dotnet_metadata_method_name(const struct dotnet_metadata *metadata, uint32_t type,
                                  uint32_t method);

/** Likewise the name of the file that the compiler wrote. */
char *dotnet_metadata_module_name(const struct dotnet_metadata *metadata);

/** Copy @size bytes at @offset in @image. If they are not all there, give zeros and false. */
bool dotnet_image_read(const struct dotnet_image *image, uint64_t offset, void *buffer,
                       size_t size);
