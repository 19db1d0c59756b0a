#include "support/json.h"

#include <string.h>
#include <yajl/yajl_parse.h>

bool fuzz_is_json(const char *bytes, size_t count, const char *rest)
{
    yajl_handle parser = yajl_alloc(NULL, NULL, NULL);
    bool is_good =
        yajl_parse(parser, (const unsigned char *)bytes, count) == yajl_status_ok &&
        yajl_parse(parser, (const unsigned char *)rest, strlen(rest)) == yajl_status_ok &&
        yajl_complete_parse(parser) == yajl_status_ok;
    yajl_free(parser);
    return is_good;
}
