/* A naive matrix product, whose walk down a column falls into few cache sets. It is also valid C++. */
#include <stdio.h>
#include <stdlib.h>

enum { N = 256, ROWS = 32 };
double left[N][N];

int main(void) {
    double *right = (double *)malloc(N * N * sizeof(double)), sum = 0;
    for (int i = 0; i < N * N; i++) right[i] = left[i / N][i % N] = i;
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < N; j++)
            for (int k = 0; k < N; k++)
                sum += left[i][k] * right[k * N + j]; /* worst */
    printf("%f\n", sum);
}
