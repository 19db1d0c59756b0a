#include "cli/report/values.h"

void sp_json_separate(struct sp_text *out)
{
    if (out->length > 0 && !strchr("[{", out->data[out->length - 1]))
        sp_text_add(out, ",");
}

void sp_json_open_array(struct sp_text *out, const char *key)
{
    sp_json_key(out, key);
    sp_text_add(out, "[");
}

static void add_known(struct sp_text *out, uint64_t value)
{
    if (value == SP_ABSENT)
        sp_text_add(out, "null");
    else
        sp_text_number(out, value);
}

void sp_json_open_object(struct sp_text *out, const char *key, uint64_t value)
{
    sp_json_separate(out);
    sp_text_format(out, "{\"%s\":", key);
    add_known(out, value);
}

void sp_json_known(struct sp_text *out, const char *key, uint64_t value)
{
    sp_json_key(out, key);
    add_known(out, value);
}

void sp_json_text(struct sp_text *out, const char *key, const char *value)
{
    sp_json_string(out, key, *value ? value : NULL);
}

void sp_json_ranks(struct sp_text *out, const char *key, const sp_rank_list *ranks)
{
    sp_json_open_array(out, key);
    SP_VEC_EACH (rank, ranks) {
        sp_json_separate(out);
        sp_text_number(out, *rank);
    }
    sp_text_add(out, "]");
}

void sp_json_texts(struct sp_text *out, const char *key, const sp_words *texts)
{
    sp_json_open_array(out, key);
    SP_VEC_EACH (text, texts) {
        sp_json_separate(out);
        sp_text_json(out, *text);
    }
    sp_text_add(out, "]");
}

void sp_json_findings(struct sp_text *out, const char *key, const sp_report_findings *findings)
{
    sp_json_open_array(out, key);
    SP_VEC_EACH (finding, findings) {
        sp_json_open_object(out, "saving_ns", finding->saving_ns);
        sp_json_string(out, "kind", finding->kind);
        sp_json_text(out, "line", finding->where);
        sp_json_string(out, "headline", finding->headline);
        sp_json_string(out, "evidence", finding->evidence);
        sp_json_string(out, "remedy", finding->remedy);
        sp_json_known(out, "rank", finding->rank);
        sp_json_number(out, "rank_count", finding->rank_count);
        sp_text_add(out, "}");
    }
    sp_text_add(out, "]");
}
