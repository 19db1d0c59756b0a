/* Input: the file that `stepprof run` is asked to start. It is also at /bin/again. */
#include "cli/job/executable.h"
#include "support/files.h"
#include "support/fuzz.h"

#include <elf.h>

#define KERNEL_READS 256

FUZZ_ALLOW_LEAKS

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t';
}

/* As the kernel reads a #! line. NULL if it is not a script. */
static const char *interpreter(const uint8_t *data, size_t size)
{
    if (size < 2 || memcmp(data, "#!", 2) != 0)
        return NULL;
    size = SP_MIN(size, KERNEL_READS);
    size_t start = 2;
    while (start < size && is_blank(data[start]))
        start++;
    size_t end = start;
    while (end < size && data[end] && data[end] != '\n' && !is_blank(data[end]))
        end++;
    return end > start ? sp_format("%.*s", (int)(end - start), data + start) : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_file("/job", data, size);
    fuzz_file("/bin/again", data, size);
    struct sp_executable executable = sp_executable_read("/job");
    fuzz_remove_files();

    const char *runner = interpreter(data, size);
    REQUIRE(same(executable.path, runner ? runner : "/job"));
    REQUIRE(!executable.privilege);
    bool is_elf = size >= sizeof(Elf64_Ehdr) && memcmp(data, ELFMAG, SELFMAG) == 0;
    REQUIRE(is_elf || !(executable.is_static || executable.is_foreign || executable.needed.count));
    REQUIRE(!executable.is_static || !(executable.is_foreign || executable.needed.count));
    REQUIRE(!is_elf || data[EI_CLASS] == ELFCLASS64 || executable.is_foreign);
    SP_VEC_EACH (soname, &executable.needed)
        REQUIRE(memmem(data, size, *soname, strlen(*soname)));
    return 0;
}
