#include "base/text.h"

#include "base/vec.h"

#include <stdio.h>

static bool reserve(struct sp_text *text, size_t more)
{
    size_t needed = text->length + more + 1;
    if (needed > text->capacity && !text->failed)
        text->failed = !sp_vec_reserve(&text->data, &text->capacity, needed, 1);
    return !text->failed;
}

SP_INLINE char *take_room(struct sp_text *text, size_t count)
{
    char *room = text->data + text->length;
    text->length += count;
    room[count] = '\0';
    return room;
}

/* Apart, so that the usual case saves no register. */
static __attribute__((noinline)) char *grow_and_extend(struct sp_text *text, size_t count)
{
    return reserve(text, count) ? take_room(text, count) : NULL;
}

char *sp_text_extend(struct sp_text *text, size_t count)
{
    bool fits = text->length + count < text->capacity && !text->failed;
    return SP_LIKELY(fits) ? take_room(text, count) : grow_and_extend(text, count);
}

void sp_text_bytes(struct sp_text *text, const char *bytes, size_t count)
{
    char *room = sp_text_extend(text, count);
    if (room)
        memcpy(room, bytes, count);
}

void sp_text_vformat(struct sp_text *text, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length < 0 || !reserve(text, (size_t)length))
        return;
    (void)vsnprintf(text->data + text->length, (size_t)length + 1, format, arguments);
    text->length += (size_t)length;
}

void sp_text_format(struct sp_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    sp_text_vformat(text, format, arguments);
    va_end(arguments);
}

/* Writes backwards from `end`, and returns the first digit. */
SP_INLINE char *put_digits(char *end, uint64_t number)
{
    do
        *--end = (char)('0' + number % 10);
    while (number /= 10);
    return end;
}

void sp_text_fixed(struct sp_text *text, uint64_t scaled, int decimals)
{
    char digits[32];
    char *first = digits + sizeof digits;
    for (int place = 0; place < decimals; place++, scaled /= 10)
        *--first = (char)('0' + scaled % 10);
    if (decimals > 0)
        *--first = '.';
    first = put_digits(first, scaled);
    sp_text_bytes(text, first, (size_t)(digits + sizeof digits - first));
}

void sp_text_number(struct sp_text *text, uint64_t number)
{
    size_t length = 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10)
        length++;
    char *room = sp_text_extend(text, length);
    if (room)
        put_digits(room + length, number);
}

void sp_text_grouped(struct sp_text *text, uint64_t number)
{
    uint64_t scale = 1;
    while (number / scale >= 1000)
        scale *= 1000;
    sp_text_number(text, number / scale);
    while (scale /= 1000)
        sp_text_format(text, ",%03u", (unsigned)(number / scale % 1000));
}

void sp_text_duration(struct sp_text *text, uint64_t ns)
{
    static const char *const units[] = {" ns", " us", " ms", " s"};
    size_t unit = 0;
    uint64_t scale = 1;
    for (; unit + 1 < SP_COUNT(units) && ns / scale >= 1000; unit++)
        scale *= 1000;
    /* Three significant digits. */
    int decimals = 0;
    for (; scale > 1 && ns / scale < 100; decimals++)
        scale /= 10;
    sp_text_fixed(text, (ns + scale / 2) / scale, decimals);
    sp_text_add(text, units[unit]);
}

/* The length of the well-formed multi-byte UTF-8 sequence at `bytes`, or 0. */
static size_t utf8_length(const unsigned char *bytes)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= smallest[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

static bool is_printable_ascii(unsigned char byte)
{
    return byte >= 0x20 && byte < 0x7f;
}

void sp_text_excerpt(struct sp_text *text, const char *string, size_t limit)
{
    size_t at = 0;
    while (string[at] && at < limit) {
        const unsigned char *bytes = (const unsigned char *)string + at;
        size_t length = is_printable_ascii(*bytes) ? 1 : utf8_length(bytes);
        bool c1_control = length == 2 && bytes[0] == 0xc2 && bytes[1] < 0xa0;
        if (length > 0 && !c1_control)
            sp_text_bytes(text, string + at, length);
        else
            sp_text_add(text, "?");
        at += SP_MAX(length, 1);
    }
    if (string[at])
        sp_text_add(text, "...");
}

void sp_text_json(struct sp_text *text, const char *string)
{
    const unsigned char *at = (const unsigned char *)string;
    sp_text_add(text, "\"");
    for (;;) {
        const unsigned char *plain = at;
        while (is_printable_ascii(*at) && *at != '"' && *at != '\\')
            at++;
        sp_text_bytes(text, (const char *)plain, (size_t)(at - plain));
        if (*at == '\0')
            break;
        size_t length = utf8_length(at);
        if (length > 0)
            sp_text_bytes(text, (const char *)at, length);
        else if (*at == '"' || *at == '\\')
            sp_text_format(text, "\\%c", *at);
        else if (*at >= 0x80)
            sp_text_add(text, "\xef\xbf\xbd"); /* unescaped, or Perfetto shows the escape */
        else
            sp_text_format(text, *at == '\n' ? "\\n" : "\\u%04x", *at);
        at += SP_MAX(length, 1);
    }
    sp_text_add(text, "\"");
}

const char *sp_text_string(const struct sp_text *text)
{
    return text->length ? text->data : "";
}

void sp_text_reset(struct sp_text *text)
{
    text->length = 0;
    text->failed = false;
}

void sp_text_free(struct sp_text *text)
{
    free(text->data);
    *text = (struct sp_text){0};
}
