/* A remainder waits in the workspace until its parent is assembled. Under a border of dense rows, one front has nearly
 * all others as children, and their remainders would take the border's square for each row of the matrix.
 *
 * So such children are summed in batches, by collectors: fronts without pivots, which follow their batch. */
#include "multifrontal/frontal.h"

/* A batch ends once its remainders hold both so many numbers and so many times those of the parent's front. */
enum { LEAST_BATCH = 1 << 16, BATCH_OVER_PARENT = 16 };

/* Gives each front its number once the collectors are in, and returns the count of both. */
static int32_t renumber(const Plan *plan, int64_t *waiting, int32_t *number)
{
    int32_t count = 0;
    for (int32_t f = 0; f < plan->count; f++) {
        const Front *front = &plan->fronts[f];
        number[f] = count++;
        if (front->sibling == NONE)
            continue;
        int32_t height = plan->fronts[front->parent].height;
        int64_t batch = waiting[front->parent] += remainder_size(front);
        if (batch > LEAST_BATCH && batch / BATCH_OVER_PARENT > trapezoid(height, height)) {
            waiting[front->parent] = 0;
            count++;
        }
    }
    return number[plan->count] = count;
}

/* `receiver` holds, for each old front, the new one that takes its children so far. */
static void relink(const Plan *plan, const int32_t *number, int32_t *receiver, Front *fronts)
{
    for (int32_t f = plan->count - 1; f >= 0; f--) {
        const Front *old = &plan->fronts[f];
        if (number[f + 1] > number[f] + 1) {
            int32_t parent = number[old->parent];
            place_front(fronts, receiver[old->parent] = number[f] + 1, 0, fronts[parent].height, parent);
        }
        int32_t parent = old->parent == NONE ? NONE : receiver[old->parent];
        place_front(fronts, receiver[f] = number[f], old->pivots, old->height, parent);
    }
}

/* Adds one layer of collectors, if any is needed. */
static bool add_layer(Plan *plan, int32_t *references, int32_t count, Arena *scratch)
{
    int64_t *waiting = TAKE_ZEROED(scratch, plan->count, int64_t);
    int32_t *number = TAKE(scratch, plan->count + 1, int32_t), *receiver = TAKE(scratch, plan->count, int32_t);
    if (!waiting || !number || !receiver)
        return false;
    int32_t total = renumber(plan, waiting, number);
    if (total == plan->count)
        return true;
    Front *fronts = TAKE(&plan->arena, total, Front);
    if (!fronts)
        return false;
    relink(plan, number, receiver, fronts);
    for (int32_t at = 0; at < count; at++)
        references[at] = number[references[at]];
    plan->fronts = fronts;
    plan->count = total;
    return true;
}

bool add_collectors(Plan *plan, int32_t *references, int32_t count)
{
    bool fits = true;
    for (int32_t before = 0; fits && plan->count > before;) {
        Arena scratch = {0};
        before = plan->count;
        fits = add_layer(plan, references, count, &scratch);
        arena_free(&scratch);
    }
    return fits;
}
