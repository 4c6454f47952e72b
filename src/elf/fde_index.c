#include "elf/fde_index.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "util/bytes.h"
#include "util/hash.h"

#define FORMAT_MASK 0x0f
#define BASE_MASK 0x70

/** The budget is checked after so many entries. */
#define STEP_ENTRIES 65536

/** Read a pointer that lies at @address. A base that no compiler uses sets the overrun flag. */
static uint64_t read_pointer(struct bytes *bytes, unsigned encoding, uint64_t address)
{
    static const uint8_t sizes[8] = {
        [DW_EH_PE_absptr] = 8, [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8};
    size_t size = sizes[encoding & 7];
    unsigned base = encoding & BASE_MASK;
    if (!size || (base != DW_EH_PE_absptr && base != DW_EH_PE_pcrel)) {
        bytes->overrun = true;
        return 0;
    }
    uint64_t value = encoding & DW_EH_PE_signed ? (uint64_t)bytes_signed(bytes, size)
                                                : bytes_unsigned(bytes, size);
    return base == DW_EH_PE_pcrel ? address + value : value;
}

/** How the FDEs that belong to @cie spell their addresses. */
static unsigned find_encoding(const Dwarf_CIE *cie)
{
    if (cie->augmentation[0] != 'z' || !cie->augmentation_data)
        return DW_EH_PE_absptr;
    struct bytes data = bytes_from(cie->augmentation_data, cie->augmentation_data_size, 0);
    for (const char *letter = cie->augmentation + 1; *letter; letter++) {
        if (*letter == 'R')
            return bytes_unsigned(&data, 1);
        if (*letter == 'L')
            bytes_skip(&data, 1);
        if (*letter == 'P')
            read_pointer(&data, bytes_unsigned(&data, 1), 0);
    }
    return DW_EH_PE_absptr;
}

/** Without section headers, .eh_frame_hdr says where the section starts, but not where it ends. */
static bool find_section(const struct elf_file *file, uint64_t *address_ret, uint64_t *size_ret)
{
    GElf_Shdr section;
    if (elf_file_section(file, ".eh_frame", &section)) {
        *address_ret = section.sh_addr;
        *size_ret = section.sh_size;
        return true;
    }
    const GElf_Phdr *segment = headers_find_segment(&file->headers, PT_GNU_EH_FRAME);
    if (!segment)
        return false;
    enum {
        ENCODING = 1,
        POINTER = 4
    };
    uint8_t header[POINTER + 8] = {0};
    size_t size = elf_file_read(file, segment->p_offset, header, sizeof(header));
    struct bytes pointer = bytes_from(header, size, POINTER);
    *address_ret = read_pointer(&pointer, header[ENCODING], segment->p_vaddr + POINTER);
    segment = headers_segment_at(&file->headers, *address_ret);
    if (!segment || pointer.overrun)
        return false;
    *size_ret = segment->p_vaddr + segment->p_filesz - *address_ret;
    return true;
}

static void add_fde(const Dwarf_FDE *fde, unsigned encoding, uint64_t address, range_list *ranges)
{
    struct bytes bytes = {fde->start, MAX(fde->start, fde->end), false};
    uint64_t start = read_pointer(&bytes, encoding, address);
    uint64_t size = read_pointer(&bytes, encoding & FORMAT_MASK, 0);
    if (!bytes.overrun)
        ranges_add(ranges, start, start + size, 0);
}

void fde_index_read(const struct elf_file *file, range_list *ranges)
{
    uint64_t address, size;
    if (!find_section(file, &address, &size))
        return;
    AUTO_DEBUG_TASK task = debug_task_begin(file->account, DEBUG_TABLES);
    AUTO_FREE uint8_t *contents = elf_file_load_address(file, address, size);
    if (!contents)
        return;

    Elf_Data data = {.d_buf = contents, .d_type = ELF_T_BYTE, .d_size = size};
    AUTO(int_map_free) struct int_map encodings = {0};
    Dwarf_CFI_Entry entry;
    size_t count = 0;
    for (Dwarf_Off offset = 0, next = 0;
         dwarf_next_cfi(file->headers.file.e_ident, &data, true, offset, &next, &entry) == 0;
         offset = next) {
        if (++count % STEP_ENTRIES == 0 && !debug_task_may_take(&task, MIB))
            break;
        uint64_t encoding;
        if (dwarf_cfi_cie_p(&entry))
            int_map_put(&encodings, offset, find_encoding(&entry.cie));
        else if (int_map_get(&encodings, entry.fde.CIE_pointer, &encoding))
            add_fde(&entry.fde, encoding, address + (entry.fde.start - contents), ranges);
    }
    ranges_sort(ranges);
}
