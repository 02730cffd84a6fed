// The recursive network with eight nodes in the lanes, for -DD=4, 8 or 16.
// AdaGrad, no shuffling. The trees may have any shapes; scheduling is inside
// the clock.
#include "lanes.h"
constexpr int C = 5, Q = (D + 7) / 8;

struct Node {
  int label, word, left, right, height;
};

struct Row {
  V v[Q];
};

std::vector<Node> nodes;
std::unordered_map<std::string, int> words;

int parse(const char *&p) {
  Node n{p[1] - '0'};
  p += 3;
  if (*p == '(') {
    n.left = parse(p);
    ++p;
    n.right = parse(p);
    n.height = 1 + std::max(nodes[n.left].height, nodes[n.right].height);
  } else {
    const char *e = strchr(p, ')');
    n.word = words[std::string(p, e)];
    p = e;
  }
  ++p;
  nodes.push_back(n);
  return nodes.size() - 1;
}

// From eight rows to a vector for each element, and back.
template <class F>
inline void gather(V *to, F rowOf) {
  FOR(q, Q) {
    V t[8];
    FOR(l, 8)
    t[l] = rowOf(l).v[q];
    transpose8(t);
    FOR(i, std::min(D, 8))
    to[8 * q + i] = t[i];
  }
}

template <class F>
inline void scatter(const V *from, F put) {
  FOR(q, Q) {
    V t[8] = {};
    FOR(i, std::min(D, 8))
    t[i] = from[8 * q + i];
    transpose8(t);
    FOR(l, 8)
    put(l, q, t[l]);
  }
}

// A weight, its AdaGrad sums, and its gradient by lanes.
struct Dense {
  std::vector<float> w, s;
  std::vector<V> g;

  Dense(std::vector<float> x) : w(x), s(x.size()), g(x.size()) {}

  void step() {
    float d[2 * D * D];
    FOR(i, w.size())
    d[i] = total(g[i]), g[i] = V{};
    FOR(i, w.size()) {
      s[i] += d[i] * d[i];
      w[i] -= 0.05f * d[i] / (std::sqrt(s[i]) + 1e-10f);
    }
  }
};

int main(int, char **argv) {
  // Flush denormals.
  _mm_setcsr(_mm_getcsr() | 0x8040);
  std::string file = slurp(argv[2]), line;
  words = vocabulary(file, "Word");
  int B = atoi(argv[3]);
  std::vector<int> begin{0};
  for (std::ifstream in(argv[1]); getline(in, line);) {
    const char *p = line.c_str();
    begin.push_back(parse(p) + 1);
  }
  Dense W(tensor(file, "W")), b(tensor(file, "b")), Y(tensor(file, "Y")),
      by(tensor(file, "by"));

  struct Entry {
    Row w, s, g;
  };

  std::vector<Entry> E(words.size());
  {
    auto e = tensor(file, "embedding");
    FOR(i, E.size())
    memcpy(&E[i].w, &e[i * D], 4 * D);
  }
  int N = begin.size() - 1, most = 80 * B + 1024;
  std::vector<double> losses, rates;
  std::vector<Row> h(most), dh(most);
  std::vector<int> row(most), L(most), R(most), label(most), touched;
  std::vector<char> seen(E.size());

  struct Saved {
    V x[2 * D], y[D];
  };

  std::vector<Saved> saved(most / 8);
  FOR(epoch, atoi(argv[4])) {
    double t0 = seconds(), sum = 0;
    for (int first = 0; first < N; first += B) {
      int count = std::min(B, N - first), a = begin[first],
          n = begin[first + count] - a, start[65] = {}, next[64];
      // Rows by height, each level padded to a multiple of 8.
      FOR(i, n)
      ++start[nodes[a + i].height + 1];
      int leaves = start[1];
      FOR(k, 64)
      next[k] = start[k], start[k + 1] = start[k] + (start[k + 1] + 7) / 8 * 8;
      int end = start[64], spare = end;
      std::fill_n(&label[0], end, -1);
      std::fill_n(&L[0], end, spare);
      std::fill_n(&R[0], end, spare);
      FOR(i, n) {
        Node &o = nodes[a + i];
        int r = row[i] = next[o.height]++;
        label[r] = o.label;
        L[r] = o.height ? row[o.left - a] : o.word;
        R[r] = row[std::max(o.right - a, 0)];
      }
      // Forward.
      FOR(r, leaves)
      h[r] = E[L[r]].w;
      for (int r = start[1]; r < end; r += 8) {
        Saved &s = saved[r / 8];
        gather(s.x, [&](int l) { return h[L[r + l]]; });
        gather(s.x + D, [&](int l) { return h[R[r + l]]; });
        V z[D];
        FOR(i, D)
        z[i] = all(b.w[i]);
        FOR(j, 2 * D)
        FOR(i, D)
        z[i] += W.w[i * 2 * D + j] * s.x[j];
        FOR(i, D)
        s.y[i] = vtanh(z[i]);
        scatter(s.y, [&](int l, int q, V v) { h[r + l].v[q] = v; });
      }
      // The classifier at every node, and its gradient.
      V loss = {};
      for (int r = 0; r < end; r += 8) {
        V x[D], z[C], e[C], dx[D] = {}, norm = {}, picked = {};
        gather(x, [&](int l) { return h[r + l]; });
        I y;
        memcpy(&y, &label[r], 32);
        FOR(c, C)
        z[c] = all(by.w[c]);
        FOR(j, D)
        FOR(c, C)
        z[c] += Y.w[c * D + j] * x[j];
        V top = z[0];
        FOR(c, C)
        top = vmax(top, z[c]);
        FOR(c, C)
        norm += e[c] = vexp(z[c] - top), picked = y == c ? z[c] : picked;
        V on = y >= 0 ? all(1) : V{}, inverse = 1 / norm;
        loss += on * (vlog(norm) + top - picked);
        on /= float(count);
        FOR(c, C) {
          V d = on * (e[c] * inverse - (y == c ? all(1) : V{}));
          by.g[c] += d;
          FOR(j, D)
          Y.g[c * D + j] += d * x[j], dx[j] += Y.w[c * D + j] * d;
        }
        scatter(dx, [&](int l, int q, V v) { dh[r + l].v[q] = v; });
      }
      // Backward.
      for (int r = end - 8; r >= start[1]; r -= 8) {
        Saved &s = saved[r / 8];
        V d[D], dx[2 * D];
        gather(d, [&](int l) { return dh[r + l]; });
        FOR(i, D)
        b.g[i] += d[i] *= 1 - s.y[i] * s.y[i];
        FOR(j, 2 * D) {
          V t = {};
          FOR(i, D)
          W.g[i * 2 * D + j] += d[i] * s.x[j], t += W.w[i * 2 * D + j] * d[i];
          dx[j] = t;
        }
        scatter(dx, [&](int l, int q, V v) { dh[L[r + l]].v[q] += v; });
        scatter(dx + D, [&](int l, int q, V v) { dh[R[r + l]].v[q] += v; });
      }
      FOR(r, leaves) {
        FOR(q, Q)
        E[L[r]].g.v[q] += dh[r].v[q];
        if (!seen[L[r]])
          seen[L[r]] = 1, touched.push_back(L[r]);
      }
      // Update the words that were read, then the rest.
      for (int w : touched) {
        Entry &e = E[w];
        seen[w] = 0;
        FOR(q, Q) {
          V g = e.g.v[q];
          e.s.v[q] += g * g;
          e.w.v[q] -= 0.05f * g / (_mm256_sqrt_ps(e.s.v[q]) + 1e-10f);
          e.g.v[q] = V{};
        }
      }
      touched.clear();
      W.step();
      b.step();
      Y.step();
      by.step();
      sum += total(loss);
    }
    losses.push_back(sum / N);
    rates.push_back(N / (seconds() - t0));
  }
  report(losses, rates);
}
