/* Numbers distinct strings, which it owns. Unlike base/intern.h, it can be freed. Not thread-safe.
 */
#ifndef SP_BASE_NAMES_H
#define SP_BASE_NAMES_H

#include "base/map.h"
#include "base/vec.h"

/* From 1 to `texts.count`; 0 is the empty string. */
typedef uint32_t sp_name;

/* All zeros is empty. */
struct sp_names {
    SP_VEC(char *) texts;
    struct sp_map by_hash;
    size_t bytes;
    bool failed; /* memory ran out, and 0 was given for a name */
};

sp_name sp_names_add(struct sp_names *names, const char *text);
/* Never NULL; lasts as long as `names`. */
const char *sp_names_text(const struct sp_names *names, sp_name name);
void sp_names_free(struct sp_names *names);

#endif
