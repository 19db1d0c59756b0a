#include "cli/remarks.h"

#include "cli/message.h"
#include "cli/words.h"

void sp_remark(sp_remarks *remarks, enum sp_verdict verdict, const char *remedy, const char *format,
               ...)
{
    struct sp_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    sp_text_vformat(&text, format, arguments);
    va_end(arguments);
    struct sp_remark remark = {verdict, sp_keep(&text), remedy};
    if (!SP_VEC_PUSH(remarks, remark))
        sp_out_of_memory();
}

static const char *sentences(const struct sp_remark *remark)
{
    return sp_format("%s. %s", remark->text, remark->remedy);
}

void sp_remarks_enforce(const sp_remarks *remarks)
{
    sp_words bad = {0};
    SP_VEC_EACH (remark, remarks) {
        if (remark->verdict == SP_DOUBTFUL)
            sp_warn("%s", sentences(remark));
        else if (remark->verdict == SP_BAD)
            sp_words_add(&bad, sentences(remark));
    }
    if (bad.count > 0)
        sp_refuse("%s", sp_join(&bad, "\n"));
}

void sp_remarks_warn(const sp_remarks *remarks)
{
    SP_VEC_EACH (remark, remarks) {
        if (remark->verdict >= SP_DOUBTFUL)
            sp_warn("%s", sentences(remark));
    }
}
