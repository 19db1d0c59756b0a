#include "cli/job/executable.h"

#include "cli/paths.h"

#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define LONGEST_STRING 256 /* also as much of a #! line as the kernel reads */
#define DEEPEST_SCRIPT 4
#define MOST_DYNAMIC_ENTRIES 4096

/* The linker's name for this program's own header. */
extern const ElfW(Ehdr) __ehdr_start;

struct elf {
    int file;
    ElfW(Ehdr) header;
};

static bool read_at(int file, uint64_t offset, void *to, size_t size)
{
    return pread(file, to, size, (off_t)offset) == (ssize_t)size;
}

static const char *string_at(int file, uint64_t offset)
{
    char bytes[LONGEST_STRING] = "";
    ssize_t length = pread(file, bytes, sizeof bytes, (off_t)offset);
    return sp_format("%.*s", (int)SP_MAX(length, 0), bytes);
}

/* The first of that type; for PT_LOAD, the one that holds `address`. */
static bool find_segment(const struct elf *elf, uint32_t type, uint64_t address,
                         ElfW(Phdr) * segment)
{
    for (size_t i = 0; i < elf->header.e_phnum; i++) {
        if (!read_at(elf->file, elf->header.e_phoff + i * sizeof *segment, segment,
                     sizeof *segment))
            return false;
        if (segment->p_type == type &&
            (type != PT_LOAD || address - segment->p_vaddr < segment->p_filesz))
            return true;
    }
    return false;
}

static bool read_dynamic(const struct elf *elf, const ElfW(Phdr) * dynamic, size_t index,
                         ElfW(Dyn) * entry)
{
    return index < MOST_DYNAMIC_ENTRIES &&
           read_at(elf->file, dynamic->p_offset + index * sizeof *entry, entry, sizeof *entry) &&
           entry->d_tag != DT_NULL;
}

static sp_words dynamic_strings(const struct elf *elf, int64_t tag)
{
    sp_words strings = {0};
    ElfW(Phdr) dynamic;
    ElfW(Phdr) loaded;
    ElfW(Dyn) entry;
    uint64_t table = 0;
    if (!find_segment(elf, PT_DYNAMIC, 0, &dynamic))
        return strings;
    for (size_t i = 0; read_dynamic(elf, &dynamic, i, &entry); i++)
        table = entry.d_tag == DT_STRTAB ? entry.d_un.d_ptr : table;
    if (!find_segment(elf, PT_LOAD, table, &loaded))
        return strings;
    table += loaded.p_offset - loaded.p_vaddr;
    for (size_t i = 0; read_dynamic(elf, &dynamic, i, &entry); i++) {
        if (entry.d_tag == tag)
            sp_words_add(&strings, string_at(elf->file, table + entry.d_un.d_val));
    }
    return strings;
}

static void read_elf(int file, struct sp_executable *executable)
{
    struct elf elf = {.file = file};
    if (!read_at(file, 0, &elf.header, sizeof elf.header) ||
        memcmp(elf.header.e_ident, ELFMAG, SELFMAG) != 0)
        return;
    ElfW(Phdr) segment;
    if (elf.header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
        elf.header.e_machine != __ehdr_start.e_machine) {
        executable->is_foreign = true;
    } else if (find_segment(&elf, PT_INTERP, 0, &segment)) {
        executable->is_foreign = strstr(string_at(file, segment.p_offset), "ld-musl");
        executable->needed = dynamic_strings(&elf, DT_NEEDED);
    } else {
        /* The loader itself has no interpreter either, but it has a soname. */
        executable->is_static = dynamic_strings(&elf, DT_SONAME).count == 0;
    }
}

static const char *privilege_of(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return NULL;
    if (status.st_mode & S_ISUID)
        return "is setuid";
    if ((status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP))
        return "is setgid";
    return getxattr(path, "security.capability", NULL, 0) > 0 ? "has file capabilities" : NULL;
}

static const char *interpreter_of(int file)
{
    const char *start = string_at(file, 0);
    if (!sp_starts_with(start, "#!"))
        return NULL;
    sp_words words = sp_split(sp_format("%.*s", (int)strcspn(start + 2, "\n"), start + 2), " \t");
    return words.count > 0 ? words.items[0] : NULL;
}

struct sp_executable sp_executable_read(const char *path)
{
    struct sp_executable executable = {0};
    for (int depth = 0; path && depth <= DEEPEST_SCRIPT; depth++) {
        executable = (struct sp_executable){.path = path, .privilege = privilege_of(path)};
        int file = sp_is_file(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
        if (file < 0)
            break;
        read_elf(file, &executable);
        path = interpreter_of(file);
        close(file);
    }
    return executable;
}
