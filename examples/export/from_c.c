// Calls the kernel that sgemm.cc exports.
#include <stdio.h>

#include "sgemm.h"

enum { M = 37, N = 50, K = 21 };
static float a[M][K], b[K][N], c[M][N];

static DLTensor matrix(void* data, int64_t* shape) {
  return (DLTensor){.data = data, .device = {kDLCPU, 0}, .ndim = 2, .dtype = {kDLFloat, 32, 1}, .shape = shape};
}

int main(void) {
  for (int k = 0; k < K; ++k) {
    for (int i = 0; i < M; ++i) a[i][k] = i - k;
    for (int j = 0; j < N; ++j) b[k][j] = (j + 3 * k) % 7;
  }
  const DLTensor ta = matrix(a, (int64_t[]){M, K}), tb = matrix(b, (int64_t[]){K, N}),
                 tc = matrix(c, (int64_t[]){M, N});
  if (sgemm_run(&ta, &tb, &tc) != TAUT_OK) {
    puts(taut_last_error());
    return 1;
  }

  int wrong = 0;
  for (int i = 0; i < M; ++i) {
    for (int j = 0; j < N; ++j) {
      float expected = 0;
      for (int k = 0; k < K; ++k) expected += a[i][k] * b[k][j];
      wrong += c[i][j] != expected;
    }
  }
  printf("%d of %d elements are wrong\n", wrong, M * N);

  // The sizes of these do not agree.
  if (sgemm_run(&tb, &ta, &tc) != TAUT_FAILED) return 1;
  puts(taut_last_error());
  return wrong != 0;
}
