/*
 * What Python's pstats loads: a marshalled dict from (file, line, function) to (primitive calls,
 * calls, own time, total time, callers). Here a call is a piece of GPU work, and time is the GPU's.
 */
#include "cli/export/export.h"
#include "cli/flame.h"

/* pstats's own mark of a function that has no file. */
#define NO_FILE "~"

/* As in cProfile, a recursive call adds to the calls but not to the total time. */
struct figures {
    uint64_t calls, primitive_calls, own_ns, total_ns;
};

struct function {
    sp_name file, name;
    uint32_t line;
    uint32_t last_edge; /* of those that lead here */
    struct figures figures;
};

struct edge {
    uint32_t caller, previous;
    struct figures figures;
};

/* Functions and edges are numbered from 1. */
struct profile {
    struct sp_names names;
    SP_VEC(struct function) functions;
    SP_VEC(struct edge) edges;
    struct sp_names function_keys; /* whose numbers are the functions' */
    struct sp_map edge_numbers;
    struct sp_text scratch;
};

/* Python refuses bad UTF-8, and snakeviz puts names unescaped into a script element. */
static sp_name safe_name(struct profile *profile, const char *text)
{
    struct sp_text *safe = &profile->scratch;
    sp_text_reset(safe);
    sp_text_excerpt(safe, text, SIZE_MAX);
    for (size_t i = 0; i + 1 < safe->length; i++) {
        if (safe->data[i] == '<' && (safe->data[i + 1] == '/' || safe->data[i + 1] == '!'))
            safe->data[i] = '?';
    }
    profile->names.failed |= safe->failed;
    return sp_names_add(&profile->names, sp_text_string(safe));
}

static uint32_t function_of(struct profile *profile, const struct sp_flame_node *node,
                            const struct sp_recording *recording)
{
    const char *name = sp_names_text(&recording->names, node->name);
    struct function function = {.line = SP_MIN(node->line, INT32_MAX)};
    function.file =
        safe_name(profile, node->file ? sp_names_text(&recording->names, node->file) : NO_FILE);
    function.name = safe_name(profile, node->kind == SP_FLAME_ROOT ? "<all GPU work>" : name);
    struct sp_text *key = &profile->scratch;
    sp_text_reset(key);
    sp_text_format(key, "%u %u %u", function.file, function.name, function.line);
    uint32_t number = sp_names_add(&profile->function_keys, sp_text_string(key));
    if (number == 0 || profile->names.failed ||
        (number > profile->functions.count && !SP_VEC_PUSH(&profile->functions, function)))
        sp_out_of_memory();
    return number;
}

static struct edge *edge_between(struct profile *profile, uint32_t caller, uint32_t callee)
{
    uint32_t *number = sp_map_put(&profile->edge_numbers, (uint64_t)caller << 32 | callee);
    uint32_t *last = &profile->functions.items[callee - 1].last_edge;
    struct edge fresh = {.caller = caller, .previous = *last};
    if (!number || (*number == 0 && !SP_VEC_PUSH(&profile->edges, fresh)))
        sp_out_of_memory();
    if (*number == 0)
        *last = *number = (uint32_t)profile->edges.count;
    return &profile->edges.items[*number - 1];
}

static void count(struct figures *figures, const struct sp_flame_node *node, bool is_recursive)
{
    figures->calls += node->count;
    figures->own_ns += node->self_ns;
    figures->primitive_calls += is_recursive ? 0 : node->count;
    figures->total_ns += is_recursive ? 0 : node->total_ns;
}

/* `numbers` has the function of each node so far. */
static void add_node(struct profile *profile, const struct sp_flame_node *nodes, uint32_t index,
                     const uint32_t *numbers)
{
    const struct sp_flame_node *node = &nodes[index];
    bool function_recurs = false;
    bool edge_recurs = false;
    for (uint32_t above = node->parent; above != 0 && !edge_recurs; above = nodes[above].parent) {
        bool is_same = numbers[above] == numbers[index];
        function_recurs |= is_same;
        edge_recurs = is_same && numbers[nodes[above].parent] == numbers[node->parent];
    }
    count(&profile->functions.items[numbers[index] - 1].figures, node, function_recurs);
    if (index != 0)
        count(&edge_between(profile, numbers[node->parent], numbers[index])->figures, node,
              edge_recurs);
}

static void add_recording(struct sp_export *export, struct sp_recording *recording)
{
    if (!export->state)
        export->state = calloc(1, sizeof(struct profile));
    struct profile *profile = export->state;
    struct sp_flame flame;
    uint32_t *numbers =
        sp_flame_build(&flame, recording) ? calloc(flame.nodes.count, sizeof *numbers) : NULL;
    if (!profile || !numbers)
        sp_out_of_memory();
    profile->edge_numbers.value_size = sizeof(uint32_t);
    for (uint32_t i = 0; i < flame.nodes.count; i++) {
        numbers[i] = function_of(profile, &flame.nodes.items[i], recording);
        add_node(profile, flame.nodes.items, i, numbers);
    }
    free(numbers);
    sp_flame_free(&flame);
}

/* Marshal's types are letters, and its numbers little-endian. */
static void marshal(struct sp_text *out, char type, uint64_t number, size_t bytes)
{
    char packed[1 + sizeof number] = {type};
    for (size_t i = 0; i < bytes; i++)
        packed[1 + i] = (char)(number >> (8 * i));
    sp_text_bytes(out, packed, 1 + bytes);
}

static void marshal_tuple(struct sp_text *out, uint32_t length)
{
    marshal(out, '(', length, sizeof(int32_t));
}

static void marshal_integer(struct sp_text *out, uint64_t number)
{
    marshal(out, 'i', SP_MIN(number, INT32_MAX), sizeof(int32_t));
}

static void marshal_seconds(struct sp_text *out, uint64_t ns)
{
    double seconds = (double)ns / 1e9;
    uint64_t bits;
    memcpy(&bits, &seconds, sizeof bits);
    marshal(out, 'g', bits, sizeof bits);
}

static void marshal_string(struct sp_text *out, const char *string)
{
    marshal(out, 'u', strlen(string), sizeof(int32_t));
    sp_text_add(out, string);
}

static void marshal_key(struct sp_text *out, const struct profile *profile,
                        const struct function *function)
{
    marshal_tuple(out, 3);
    marshal_string(out, sp_names_text(&profile->names, function->file));
    marshal_integer(out, function->line);
    marshal_string(out, sp_names_text(&profile->names, function->name));
}

/* pstats has the two counts one way round for a function, and the other for a caller. */
static void marshal_figures(struct sp_text *out, const struct figures *figures, bool of_caller)
{
    marshal_tuple(out, of_caller ? 4 : 5);
    marshal_integer(out, of_caller ? figures->calls : figures->primitive_calls);
    marshal_integer(out, of_caller ? figures->primitive_calls : figures->calls);
    marshal_seconds(out, figures->own_ns);
    marshal_seconds(out, figures->total_ns);
}

static void write_profile(struct sp_export *export)
{
    struct profile *profile = export->state;
    struct sp_text *out = &export->text;
    sp_text_add(out, "{");
    SP_VEC_EACH (function, &profile->functions) {
        marshal_key(out, profile, function);
        marshal_figures(out, &function->figures, false);
        sp_text_add(out, "{");
        for (uint32_t number = function->last_edge; number != 0;) {
            const struct edge *edge = &profile->edges.items[number - 1];
            marshal_key(out, profile, &profile->functions.items[edge->caller - 1]);
            marshal_figures(out, &edge->figures, true);
            number = edge->previous;
        }
        sp_text_add(out, "0");
        sp_export_drain_if_long(export);
    }
    sp_text_add(out, "0");

    sp_names_free(&profile->names);
    sp_names_free(&profile->function_keys);
    SP_VEC_FREE(&profile->functions);
    SP_VEC_FREE(&profile->edges);
    sp_map_clear(&profile->edge_numbers);
    sp_text_free(&profile->scratch);
    free(profile);
    export->state = NULL;
}

const struct sp_exporter sp_export_pstats = {
    .add = add_recording, .finish = write_profile, .needs_gpu_work = true};
