#include "trace/read/decoder.h"

#define UTF8_MARK "\xef\xbb\xbf"
#define MARK 0xfeff
#define HIGH_SURROGATES 0xd800
#define LOW_SURROGATES 0xdc00
#define SURROGATE_BITS 10

static void add_character(struct sp_text *text, uint32_t code)
{
    static const unsigned char leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t length = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    char bytes[4];
    for (size_t i = length - 1; i > 0; i--, code >>= 6)
        bytes[i] = (char)(0x80 | (code & 0x3f));
    bytes[0] = (char)(leads[length] | code);
    sp_text_bytes(text, bytes, length);
}

/* A surrogate without its partner is left out. */
static void take_unit(struct sp_decoder *decoder, uint32_t unit)
{
    uint32_t high = decoder->high_surrogate;
    uint32_t plane = unit >> SURROGATE_BITS << SURROGATE_BITS;
    decoder->high_surrogate = plane == HIGH_SURROGATES ? unit : 0;
    if (plane == LOW_SURROGATES && high)
        add_character(&decoder->text,
                      0x10000 + ((high - HIGH_SURROGATES) << SURROGATE_BITS) + (unit - plane));
    else if (plane != LOW_SURROGATES && plane != HIGH_SURROGATES && unit != MARK)
        add_character(&decoder->text, unit);
}

static void convert(struct sp_decoder *decoder, const unsigned char *bytes, size_t count)
{
    if (decoder->encoding == SP_ENCODING_UTF8) {
        sp_text_bytes(&decoder->text, (const char *)bytes, count);
        return;
    }
    bool is_big = decoder->encoding == SP_ENCODING_UTF16_BIG;
    for (size_t i = 0; i < count; i++) {
        decoder->held[decoder->held_count++] = bytes[i];
        if (decoder->held_count == 2) {
            take_unit(decoder, (uint32_t)decoder->held[!is_big] << 8 | decoder->held[is_big]);
            decoder->held_count = 0;
        }
    }
}

/* JSON starts with ASCII, so UTF-16 shows even without a mark. */
static void recognise(struct sp_decoder *decoder)
{
    unsigned char start[sizeof decoder->held];
    memcpy(start, decoder->held, sizeof start);
    decoder->held_count = 0;
    if ((start[0] == 0xff && start[1] == 0xfe) || (start[0] && !start[1]))
        decoder->encoding = SP_ENCODING_UTF16_LITTLE;
    else if ((start[0] == 0xfe && start[1] == 0xff) || (!start[0] && start[1]))
        decoder->encoding = SP_ENCODING_UTF16_BIG;
    else
        decoder->encoding = SP_ENCODING_UTF8;
    if (memcmp(start, UTF8_MARK, sizeof start) != 0)
        convert(decoder, start, sizeof start);
}

bool sp_decode(struct sp_decoder *decoder, const char **bytes, size_t *count)
{
    if (decoder->encoding == SP_ENCODING_UTF8)
        return true;
    const unsigned char *at = (const unsigned char *)*bytes;
    const unsigned char *end = at + *count;
    sp_text_reset(&decoder->text);
    while (decoder->encoding == SP_ENCODING_UNKNOWN && at < end) {
        decoder->held[decoder->held_count++] = *at++;
        if (decoder->held_count == sizeof decoder->held)
            recognise(decoder);
    }
    convert(decoder, at, (size_t)(end - at));
    *bytes = sp_text_string(&decoder->text);
    *count = decoder->text.length;
    return !decoder->text.failed;
}
