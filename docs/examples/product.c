/* A naive product of two 256 x 256 matrices. ROW is the length of a row in memory. */
#ifndef ROW
#define ROW 256
#endif
enum { N = 256 };
double a[N][ROW], b[N][ROW], c[N][ROW];

int main(void) {
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            for (int k = 0; k < N; k++)
                c[i][j] += a[i][k] * b[k][j];
    return 0;
}
