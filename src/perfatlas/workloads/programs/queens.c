/* Counts the solutions of the n-queens puzzle by recursion, with tasks. Check: the published counts. */
#include "harness.h"

enum { MAX_SIDE = 16, TASK_ROWS = 2 };

/* OEIS A000170. */
static const long SOLUTIONS[MAX_SIDE + 1] = {1,   1,   0,    0,     2,     10,     4,       40,      92,
                                             352, 724, 2680, 14200, 73712, 365596, 2279184, 14772512};

typedef struct {
    int8_t column[MAX_SIDE];
} Board;

static bool is_safe(const Board *board, int row, int column) {
    for (int earlier = 0; earlier < row; earlier++) {
        int apart = abs(board->column[earlier] - column);
        if (apart == 0 || apart == row - earlier) return false;
    }
    return true;
}

static long complete(Board *board, int side, int row) {
    if (row == side) return 1;
    long found = 0;
    for (int column = 0; column < side; column++) {
        if (!is_safe(board, row, column)) continue;
        board->column[row] = (int8_t)column;
        found += complete(board, side, row + 1);
    }
    return found;
}

/* The first rows are tried in tasks, each on its own copy of the board. */
static void spawn(Board board, int side, int row, long *total) {
    if (row == TASK_ROWS || row == side) {
        long found = complete(&board, side, row);
#pragma omp atomic
        *total += found;
        return;
    }
    for (int column = 0; column < side; column++) {
        if (!is_safe(&board, row, column)) continue;
        board.column[row] = (int8_t)column;
#pragma omp task firstprivate(board)
        spawn(board, side, row + 1, total);
    }
}

static bool run(long side) {
    long total = 0;
#pragma omp parallel
#pragma omp single
    spawn((Board){{0}}, (int)side, 0, &total);
    return total == SOLUTIONS[side];
}

int main(int argc, char **argv) {
    const Program program = {"queens", "the side of the board", 1, 9, MAX_SIDE, false, run};
    return run_program(&program, argc, argv);
}
