/* Assembles each front and eliminates its pivots.
 *
 * A pivot that is too small is replaced (Li and Demmel, 1998). The factors are then those of a nearby matrix, which
 * refinement makes up for or exposes. */
#include <stdatomic.h>
#include <string.h>

enum { STRIP = TILE_COLUMNS, SMALL_FRONT = 12, WORK_PER_THREAD = 200000, WORK_PER_LOOK = 10000000 };

typedef struct {
    const Factorisation *factors;
    const Value *values;
    const bool *hollow;
    double sign; /* of most of the diagonal */
    Number *workspace;
    Packs *packs;
    struct Desk *desks; /* one for each lane */
    Watch *watch;
    _Atomic Status status;
} Job;

/* The front at which one thread, or the whole team, is working. */
typedef struct Desk {
    _Alignas(CACHE_LINE) Job *job;
    const Front *front;
    Number **column[2], *pivot; /* both sides are the same if the matrix is symmetric */
    int32_t first_pivot, end_pivot; /* the strip that is being eliminated */
    int lane, threads;
    int64_t unwatched_work;
} Desk;

INLINE void find_columns(Desk *desk, const Front *front)
{
    const Factorisation *factors = desk->job->factors;
    Number *factor = (Number *)factors->numbers + front->factor, *remainder = desk->job->workspace + front->remainder;
    desk->front = front;
    for (int side = 0; side < factors->plan->sides; side++) {
        for (int32_t j = 0; j < front->pivots; factor += front->height - j, j++)
            desk->column[side][j] = factor - j;
        for (int32_t j = front->pivots; j < front->height; remainder += front->height - j, j++)
            desk->column[side][j] = remainder - j;
    }
}

INLINE void clear_columns(Number *const *column, int32_t begin, int32_t end, int32_t height)
{
    if (begin < end)
        memset(column[begin] + begin, 0, (size_t)trapezoid(height - begin, end - begin) * sizeof(Number));
}

INLINE void load_entries(const Desk *desk, int32_t begin, int32_t end)
{
    const Factorisation *factors = desk->job->factors;
    const Plan *plan = factors->plan;
    const int32_t *row = plan->row + desk->front->rows;
    for (int32_t j = begin; j < end; j++) {
        for (int32_t e = plan->entry_start[row[j]]; e < plan->entry_start[row[j] + 1]; e++) {
            int32_t i = plan->entry[e].place >> 1, side = plan->entry[e].place & 1;
            Value value = CONJUGATE_IF(factors->hermitian, desk->job->values[plan->entry[e].source]);
            desk->column[side][j][i] = (Number)(value * factors->scale[side][row[i]] * factors->scale[!side][row[j]]);
        }
    }
}

INLINE void add_remainder(const Desk *desk, const Front *child, int32_t begin, int32_t end)
{
    const Plan *plan = desk->job->factors->plan;
    const int32_t *to = plan->row_in_parent + child->rows + child->pivots;
    const Number *from = desk->job->workspace + child->remainder;
    int32_t size = child->height - child->pivots;
    for (int side = 0; side < plan->sides; side++) {
        for (int32_t j = 0; j < size; from += size - j, j++) {
            if (to[j] < begin || to[j] >= end)
                continue;
            Number *restrict target = desk->column[side][to[j]];
#pragma GCC unroll 4
            for (int32_t i = j; i < size; i++)
                target[to[i]] += from[i - j];
        }
    }
}

INLINE void assemble_columns(const Desk *desk, int32_t begin, int32_t end)
{
    const Plan *plan = desk->job->factors->plan;
    const Front *front = desk->front;
    for (int side = 0; side < plan->sides; side++) {
        clear_columns(desk->column[side], begin, smaller(end, front->pivots), front->height);
        clear_columns(desk->column[side], larger(begin, front->pivots), end, front->height);
    }
    load_entries(desk, begin, smaller(end, front->pivots));
    for (int32_t c = front->child; c != NONE; c = plan->fronts[c].sibling)
        add_remainder(desk, &plan->fronts[c], begin, end);
}

KERNEL(assemble_kernel, Desk)
{
    double height = a->front->height;
    unsigned before = flush_in_helper(part);
    assemble_columns(a, (int32_t)(height - height * sqrt(1 - (double)part.index / part.count)),
                     (int32_t)(height - height * sqrt(1 - (part.index + 1.0) / part.count)));
    restore_in_helper(part, before);
}

INLINE Update update_of(const Desk *desk, int side, int32_t first_pivot, int32_t end_pivot, int32_t end_column)
{
    return (Update){desk->column[side], desk->column[!side], desk->pivot, desk->job->factors->hermitian, first_pivot,
                    end_pivot, end_pivot, end_column, desk->front->height, desk->job->packs + desk->lane};
}

/* About the most that eliminating with a pivot of 1 would add to an entry. In a definite matrix, that is no more than
 * the pivot itself. */
static double reach_of(const Desk *desk, int32_t p)
{
    double largest[2] = {0, 0};
    for (int side = 0; side < 2; side++)
        for (int32_t i = p + 1; i < desk->front->height; i++)
            largest[side] = fmax(largest[side], SIZE(desk->column[side][p][i]));
    return largest[0] * largest[1];
}

/* A small pivot stays unless it would drown other entries, so that a nearly singular matrix still shows as one.
 * A hollow step's replacement has the sign that keeps a saddle point quasi-definite. */
INLINE Number usable_pivot(const Desk *desk, int32_t p)
{
    Job *job = desk->job;
    Number pivot = desk->column[0][p][p];
    if (job->factors->hermitian)
        pivot = __real__ pivot;
    if (SIZE(pivot) < sqrt(ROUNDING)) {
        double least = fmax(sqrt(ROUNDING) * fmin(reach_of(desk, p), 1), pivot == 0 ? ROUNDING : 0);
        if (SIZE(pivot) < least)
            return (Real)((job->hollow[desk->front->first + p] ? -job->sign : job->sign) * least);
    } else if (!(SIZE(pivot) < INFINITY)) {
        job->status = BREAKDOWN;
    }
    return pivot;
}

/* The diagonal of L keeps the pivot's reciprocal. */
INLINE void eliminate_strip(const Desk *desk, int32_t first_pivot, int32_t end_pivot)
{
    int sides = desk->job->factors->plan->sides;
    int32_t height = desk->front->height;
    for (int32_t p = first_pivot; p < end_pivot; p++) {
        for (int side = 0; side < sides; side++) {
            Update update = update_of(desk, side, first_pivot, p, p + 1);
            update_column(&update, p, p, height);
        }
        Number reciprocal = 1 / (desk->pivot[p] = usable_pivot(desk, p));
        for (int side = 0; side < sides; side++) {
            Number *column = desk->column[side][p];
            column[p] = reciprocal;
#pragma omp simd
            for (int32_t i = p + 1; i < height; i++)
                column[i] = TIMES(column[i], reciprocal);
        }
    }
}

KERNEL(strip_kernel, Desk) { eliminate_strip(a, a->first_pivot, a->end_pivot); }

/* Only the caller's thread, which has the first lane, may look at the clock and at signals. */
INLINE void count_work(Desk *desk, int64_t work)
{
    if (desk->lane == 0 && (desk->unwatched_work += work) > WORK_PER_LOOK && desk->job->status == RUNNING) {
        desk->unwatched_work = 0;
        Status status = watch_check(desk->job->watch);
        if (status != RUNNING)
            desk->job->status = status;
    }
}

/* Updates the columns from `end_pivot` to `end_column`, a block of pivots at a time. */
static void update_sides(Desk *desk, int32_t first_pivot, int32_t end_pivot, int32_t end_column)
{
    int64_t area = trapezoid(desk->front->height - end_pivot, end_column - end_pivot);
    for (int32_t p = first_pivot, end; area > 0 && p < end_pivot && desk->job->status == RUNNING; p = end) {
        end = end_pivot - p < 2 * BLOCK_DEPTH ? end_pivot : p + BLOCK_DEPTH;
        for (int side = 0; side < desk->job->factors->plan->sides; side++) {
            Update update = update_of(desk, side, p, end, end_column);
            update.first_column = end_pivot;
            team_run(team_for(desk->threads, area * (end - p), WORK_PER_THREAD), &update_kernel, &update);
        }
        count_work(desk, area * (end - p));
    }
}

static void eliminate_pivots(Desk *desk, int32_t begin, int32_t end)
{
    if (end - begin <= STRIP) {
        desk->first_pivot = begin;
        desk->end_pivot = end;
        team_run(ALONE, &strip_kernel, desk);
    } else if (desk->job->status == RUNNING) {
        int32_t middle = begin + ((end - begin) / 2 + STRIP - 1) / STRIP * STRIP;
        eliminate_pivots(desk, begin, middle);
        update_sides(desk, begin, middle, end);
        eliminate_pivots(desk, middle, end);
    }
}

static void factorise_large_front(Desk *desk)
{
    const Front *front = desk->front;
    int64_t area = trapezoid(front->height, front->height);
    team_run(team_for(desk->threads, area, ENTRIES_PER_THREAD), &assemble_kernel, desk);
    eliminate_pivots(desk, 0, front->pivots);
    update_sides(desk, 0, front->pivots, front->height);
}

INLINE void factorise_small_front(const Desk *desk)
{
    const Front *front = desk->front;
    assemble_columns(desk, 0, front->height);
    eliminate_strip(desk, 0, front->pivots);
    for (int side = 0; side < desk->job->factors->plan->sides; side++) {
        Update update = update_of(desk, side, 0, front->pivots, front->height);
        for (int32_t j = front->pivots; j < front->height; j++)
            update_column(&update, j, j, front->height);
    }
}

typedef struct {
    Job *job;
    int first_lane;
} Stage;

KERNEL(lane_kernel, Stage)
{
    const Plan *plan = a->job->factors->plan;
    Desk *desk = &a->job->desks[part.index];
    unsigned before = flush_subnormals();
    desk->threads = a->first_lane == 0 ? 1 : plan->team.parts;
    for (const Front *front = plan->fronts; front < plan->fronts + plan->count && a->job->status == RUNNING; front++) {
        if (front->lane != a->first_lane + part.index)
            continue;
        find_columns(desk, front);
        if (front->height <= SMALL_FRONT)
            factorise_small_front(desk);
        else
            factorise_large_front(desk);
        count_work(desk, front->height * SMALL_FRONT * SMALL_FRONT);
    }
    restore_subnormals(before);
}

static bool furnish(Job *job, Arena *arena)
{
    const Plan *plan = job->factors->plan;
    /* A column is addressed from where its row 0 would be, which for the first remainder is before its start. */
    Number *workspace = TAKE(arena, plan->tallest + plan->workspace_size, Number);
    if (!workspace || !(job->packs = TAKE(arena, plan->team.parts, Packs)) ||
        !(job->desks = TAKE(arena, plan->team.parts, Desk)))
        return false;
    job->workspace = workspace + plan->tallest;
    for (int lane = 0; lane < plan->team.parts; lane++) {
        Number **columns = TAKE(arena, plan->sides * plan->tallest, Number *);
        Number *pivots = TAKE(arena, plan->tallest, Number);
        if (!columns || !pivots || !take_packs(arena, plan->tallest, &job->packs[lane]))
            return false;
        job->desks[lane] = (Desk){.job = job, .column = {columns, columns + (plan->sides - 1) * plan->tallest},
                                  .pivot = pivots, .lane = lane};
    }
    return true;
}

static void load_links(const Factorisation *factors, const Value *values)
{
    const Plan *plan = factors->plan;
    Number *numbers = (Number *)factors->numbers + plan->factor_size - plan->links;
    for (int32_t e = 0; e < plan->links; e++) {
        const Link *link = &plan->link[e];
        Value by_row = values[link->source] * factors->scale[0][link->step[0]];
        numbers[e] = (Number)(by_row * factors->scale[1][link->step[1]]);
    }
}

static Status factorise(const Factorisation *factors, const Csr *pattern, const void *values, Watch *watch)
{
    const Plan *plan = factors->plan;
    Arena arena = {0};
    bool *hollow = TAKE(&arena, plan->n, bool);
    Job job = {.factors = factors, .values = values, .hollow = hollow, .watch = watch};
    if (hollow && furnish(&job, &arena)) {
        job.sign = choose_scales(pattern, factors, hollow);
        load_links(factors, values);
        team_run(plan->team, &lane_kernel, &(Stage){&job, 0});
        if (plan->team.parts > 1)
            team_run(ALONE, &lane_kernel, &(Stage){&job, plan->team.parts});
    } else {
        job.status = NO_MEMORY;
    }
    arena_free(&arena);
    return job.status;
}
