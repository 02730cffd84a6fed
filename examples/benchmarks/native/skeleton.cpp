// Planar kinematics with eight poses of the one skeleton in the lanes. Adam, no
// shuffling. Poses stay one to a record, as they would for shuffling, and are
// transposed inside the clock. The batch and the number of poses are multiples
// of 8.
#include "lanes.h"
constexpr int J = 31;

// The origin, then each joint's angle and marker.
struct Pose {
  float v[96];
};

int main(int, char **argv) {
  std::vector<Pose> data;
  int parent[J], B = atoi(argv[3]);
  std::string line;
  for (std::ifstream in(argv[1]); getline(in, line);) {
    Pose &p = data.emplace_back();
    sscanf(line.c_str(), "{\"origin\": [%f, %f]", p.v, p.v + 1);
    std::vector<int> open{-1};
    int j = 0;
    for (const char *c = strstr(line.c_str(), "body"); *c; ++c)
      if (*c == '}') {
        if (open.size() > 1)
          open.pop_back();
      } else if (*c == '{') {
        float *v = p.v + 2 + 3 * j;
        char *e;
        v[0] = strtof(strstr(c, "angle") + 7, &e);
        v[1] = strtof(strchr(e, '[') + 1, &e);
        v[2] = strtof(e + 1, &e);
        parent[j] = open.back();
        open.push_back(j++);
      }
  }
  Adam length(std::vector<float>(J, 1)), offset{std::vector<float>(J)};
  int N = data.size(), t = 0;
  std::vector<double> losses, rates;
  FOR(epoch, atoi(argv[4])) {
    double t0 = seconds(), sum = 0;
    for (int b = 0; b < N; b += B) {
      int n = std::min(B, N - b);
      V gl[J] = {}, go[J] = {}, loss = {};
      for (int e = b; e < b + n; e += 8) {
        V in[96], X[J + 1], Y[J + 1], A[J + 1], s[J], c[J], dX[J + 1],
            dY[J + 1], dA[J + 1] = {};
        FOR(q, 12) {
          FOR(l, 8)
          in[8 * q + l] = _mm256_loadu_ps(data[e + l].v + 8 * q);
          transpose8(in + 8 * q);
        }
        X[0] = in[0], Y[0] = in[1], A[0] = dX[0] = dY[0] = V{};
        // Forward: joint j is in slot j + 1, and the origin in slot 0.
        FOR(j, J) {
          int p = parent[j] + 1, k = j + 1;
          V *v = in + 2 + 3 * j;
          vsincos(A[k] = A[p] + v[0] - offset.w[j], s[j], c[j]);
          X[k] = X[p] + length.w[j] * c[j];
          Y[k] = Y[p] + length.w[j] * s[j];
          dX[k] = X[k] - v[1];
          dY[k] = Y[k] - v[2];
          loss += dX[k] * dX[k] + dY[k] * dY[k];
        }
        // Backward.
        for (int j = J - 1; j >= 0; --j) {
          int p = parent[j] + 1, k = j + 1;
          V d = dA[k] + length.w[j] * (dY[k] * c[j] - dX[k] * s[j]);
          gl[j] += dX[k] * c[j] + dY[k] * s[j];
          go[j] -= d;
          dA[p] += d;
          dX[p] += dX[k];
          dY[p] += dY[k];
        }
      }
      FOR(j, J)
      length.g[j] = total(gl[j]) / n, offset.g[j] = total(go[j]) / n;
      length.step(0.02f, ++t);
      offset.step(0.02f, t);
      sum += total(loss) / 2;
    }
    losses.push_back(sum / N);
    rates.push_back(N / (seconds() - t0));
  }
  report(losses, rates);
}
