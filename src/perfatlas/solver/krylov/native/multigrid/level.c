#include "multigrid/level.h"

#include <math.h>

/* A sweep converges if D outweighs what it leaves to other parts. D grows where it is less than this times that. */
#define LEAST_OVER_OUTER 1.5

/* The nodes of `matrix` that one part takes. Parts begin at whole nodes. */
static Range nodes_of(const Blocks *matrix, Part part) { return share(matrix->rows, part); }

static Range rows_of(const Blocks *matrix, Part part)
{
    Range nodes = nodes_of(matrix, part);
    return (Range){nodes.begin * matrix->height, nodes.end * matrix->height};
}

/* Reserves room for all of a part's entries, with one more and a padding in each row. */
static bool take_narrow(Narrow *narrow, Arena *arena, const Blocks *matrix, Part part)
{
    Range nodes = nodes_of(matrix, part);
    int64_t rows = (nodes.end - nodes.begin) * matrix->height, blocks = 0;
    for (int64_t node = nodes.begin; node < nodes.end; node++)
        blocks += matrix->end[node] - matrix->begin[node];
    int64_t room = blocks * block_size(matrix) + 2 * rows + 1;
    *narrow = (Narrow){TAKE(arena, rows + 1, int32_t), TAKE(arena, room, int32_t), TAKE(arena, room, float)};
    if (room > INT32_MAX || !narrow->start || !narrow->column || !narrow->value)
        return false;
    narrow->start[0] = 0;
    return true;
}

/* Writes an entry at `at`, and returns the place for the next: the same one, unless this is `kept`. */
INLINE int64_t put(Narrow narrow, int64_t at, int64_t column, float value, bool kept)
{
    narrow.column[at] = (int32_t)column;
    narrow.value[at] = value;
    return at + kept;
}

INLINE int64_t end_row(Narrow narrow, int64_t at, int64_t row)
{
    return narrow.start[row + 1] = (int32_t)put(narrow, at, PADDING_COLUMN, 0, at % 2);
}

typedef struct {
    const Grid *grid;
    const Level *level;
} Packing;

/* Stores the entries of row i that lie outside `rows`, and returns D's entry. */
INLINE double pack_outer(const Grid *grid, int side, Range rows, int64_t i, Narrow outer)
{
    const Blocks *matrix = &grid->matrix;
    int64_t node = i / side, first = outer.start[i - rows.begin], at = first;
    double own = grid->diagonal[i], weight = 0;
    for (int64_t k = matrix->begin[node]; k < matrix->end[node]; k++) {
        int64_t j = (int64_t)matrix->column[k] * side;
        if (j >= rows.begin && j < rows.end)
            continue;
        for (int c = 0; c < side; c++) {
            double value = matrix->value[(k * side + i % side) * side + c] / own;
            at = put(outer, at, j + c, (float)value, true);
            weight += fabs(value);
        }
    }
    double growth = LEAST_OVER_OUTER * weight > 1 ? 1 + weight / 2 : 1;
    if (growth > 1) {
        at = put(outer, at, i, (float)(1 - growth), true);
        for (int64_t k = first; k < at; k++)
            outer.value[k] = (float)(outer.value[k] / growth);
    }
    end_row(outer, at, i - rows.begin);
    return own * growth;
}

/* Rows are not sorted, so each entry is written to both triangles and kept in at most one, without a branch. */
INLINE void pack_strip(const Packing *a, Part part, int side)
{
    const Blocks matrix = a->grid->matrix;
    const Level level = *a->level;
    const Strip strip = level.strips[part.index];
    int64_t lower = 0, upper = 0, first = strip.rows.begin, last = strip.rows.end - 1;
    for (int64_t i = first; i <= last; i++) {
        double own = strip.outer.start ? pack_outer(a->grid, side, strip.rows, i, strip.outer) : a->grid->diagonal[i];
        double inverse = level.inverse[i] = 1 / own;
        float near[4] = {0}; /* the entries in the columns i - 1, i and i + 1, and any other */
        int64_t node = i / side, within = i % side;
        for (int64_t k = matrix.begin[node], end = matrix.end[node]; k < end; k++) {
            for (int c = 0; c < side; c++) {
                int64_t j = (int64_t)matrix.column[k] * side + c;
                float value = (float)(matrix.value[(k * side + within) * side + c] * inverse);
                uint64_t place = (uint64_t)(j - i + 1);
                near[place < 3 ? place : 3] = value;
                bool kept = (value != 0) & (j >= first) & (j <= last);
                lower = put(strip.lower, lower, j, value, kept & (j < i - 1));
                upper = put(strip.upper, upper, j, value, kept & (j > i + 1));
            }
        }
        level.before[i] = i > first ? near[0] : 0;
        level.after[i] = i < last ? near[2] : 0;
        lower = end_row(strip.lower, lower, i - first);
        upper = end_row(strip.upper, upper, i - first);
    }
}

KERNEL(pack_matrix, Packing)
{
    int side = a->grid->matrix.height;
    if (side == 1)
        pack_strip(a, part, 1);
    else if (side == 3)
        pack_strip(a, part, 3);
    else
        pack_strip(a, part, side);
}

bool level_pack_matrix(Job *job, Arena *arena, const Grid *grid, Level *level)
{
    const Blocks *matrix = &grid->matrix;
    level->team = job_team(job, matrix);
    level->strips = TAKE_ZEROED(arena, level->team.parts, Strip);
    level->inverse = TAKE(arena, level->n, double);
    level->before = TAKE(arena, level->n, float);
    level->after = TAKE(arena, level->n, float);
    bool taken = level->strips && level->inverse && level->before && level->after;
    for (Part part = {0, level->team.parts}; taken && part.index < part.count; part.index++) {
        Strip *strip = &level->strips[part.index];
        strip->rows = rows_of(matrix, part);
        taken = take_narrow(&strip->lower, arena, matrix, part) && take_narrow(&strip->upper, arena, matrix, part) &&
                (part.count == 1 || take_narrow(&strip->outer, arena, matrix, part));
    }
    if (job_has(job, taken))
        team_run(level->team, &pack_matrix, &(Packing){grid, level});
    return taken;
}

typedef struct {
    const Blocks *prolongation, *restriction;
    const Strip *strips;
} Transfers;

INLINE void narrow_rows(const Blocks *matrix, Part part, Narrow narrow, int height, int width)
{
    Range nodes = nodes_of(matrix, part);
    int64_t at = 0, row = 0;
    for (int64_t node = nodes.begin; node < nodes.end; node++) {
        for (int r = 0; r < height; r++) {
            for (int64_t k = matrix->begin[node], end = matrix->end[node]; k < end; k++) {
                for (int c = 0; c < width; c++) {
                    float value = (float)matrix->value[(k * height + r) * width + c];
                    at = put(narrow, at, (int64_t)matrix->column[k] * width + c, value, value != 0);
                }
            }
            at = end_row(narrow, at, row++);
        }
    }
}

INLINE void narrow_part(const Blocks *matrix, Part part, Narrow narrow)
{
    if (block_size(matrix) == 1)
        narrow_rows(matrix, part, narrow, 1, 1);
    else
        narrow_rows(matrix, part, narrow, matrix->height, matrix->width);
}

KERNEL(pack_transfers, Transfers)
{
    narrow_part(a->prolongation, part, a->strips[part.index].prolongation);
    narrow_part(a->restriction, part, a->strips[part.index].restriction);
}

bool level_pack_transfers(Job *job, Arena *arena, const Blocks *prolongation, const Blocks *restriction, Level *level)
{
    bool taken = true;
    for (Part part = {0, level->team.parts}; taken && part.index < part.count; part.index++) {
        Strip *strip = &level->strips[part.index];
        strip->coarse_rows = rows_of(restriction, part);
        taken = take_narrow(&strip->prolongation, arena, prolongation, part) &&
                take_narrow(&strip->restriction, arena, restriction, part);
    }
    if (job_has(job, taken))
        team_run(level->team, &pack_transfers, &(Transfers){prolongation, restriction, level->strips});
    return taken;
}
