// A yardstick for speed, not an example of style: the model of
// ../models/treelstm.esp, tuned for AVX-512 and for AVX2. Three epochs of
// AdaGrad with a loss on every node; it trusts its input.
//
//   treelstm TRAIN.txt BATCH THREADS [INITIAL_WEIGHTS]
//
// It prints a line of JSON for each epoch. INITIAL_WEIGHTS receives the
// embedding, W, U and Y as row-major floats, words in the order of first use.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <immintrin.h>
#include <omp.h>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>
using V = float __attribute__((vector_size(64), aligned(64)));
constexpr int H = 150, HP = 160, HB = 10, E = 300, EP = 320, GU = 5 * HP,
              GW = 3 * HP, MAXN = 40000;
static V S(float x) { return x - V{}; }
#ifdef __AVX512F__
static V clamp80(V x) { return _mm512_min_ps(_mm512_max_ps(x, S(-80)), S(80)); }
static V nearest(V x) { return _mm512_roundscale_ps(x, 0); }
static V scale2(V x, V n) { return _mm512_scalef_ps(x, n); }
static V rsqrt(V x) { return _mm512_rsqrt14_ps(x); }
static float total(V x) { return _mm512_reduce_add_ps(x); }
#else // A V is two registers.
using I = int __attribute__((vector_size(64)));
static V clamp80(V x) { return x < S(-80) ? S(-80) : x > S(80) ? S(80) : x; }
static V nearest(V x) { return __builtin_elementwise_roundeven(x); }
static V scale2(V x, V n) {
  return (V)((I)x + (__builtin_convertvector(n, I) << 23));
}
static V rsqrt(V x) {
  for (__m256 *half : {(__m256 *)&x, (__m256 *)&x + 1})
    *half = _mm256_rsqrt_ps(*half);
  return x;
}
static float total(V x) {
  __m256 h = ((__m256 *)&x)[0] + ((__m256 *)&x)[1];
  return ((h[0] + h[4]) + (h[2] + h[6])) + ((h[1] + h[5]) + (h[3] + h[7]));
}
#endif
static V &at(float *p) { return *(V *)p; }
static float *mem(size_t n) {
  return (float *)memset(aligned_alloc(64, n * 4), 0, n * 4);
}
static V vexp(V x) {
  x = clamp80(x);
  V n = nearest(x * 1.44269504f), r = x - n * .693359375f + n * 2.12194440e-4f;
  V p = ((((r * 1.3981999e-3f + 8.3334519e-3f) * r + 4.1665796e-2f) * r +
          .16666665f) *
             r +
         .5f) *
            r * r +
        r + 1.f;
  return scale2(p, n);
}
static V sig(V x) { return 1.f / (1.f + vexp(-x)); }
static V vtanh(V x) { return 2.f * sig(x + x) - 1.f; }
#ifdef __AVX512F__
constexpr int M3 = 8, M5 = 5,
              CHUNK = 40; // Rows in a tile that is three and five vectors wide.
template <int M, int N, class F>
inline void tile(const float *A, int rs, int ks, const float *B, int ldb, int K,
                 int m0, F f) {
  V c[M][N] = {};
  for (int k = 0; k < K; k++, B += ldb, A += ks)
    _Pragma("unroll") for (int m = 0; m < M; m++) {
      V a = S(A[m * rs]);
      _Pragma("unroll") for (int n = 0; n < N; n++) c[m][n] += a * ((V *)B)[n];
    }
  _Pragma("unroll") for (int m = 0; m < M; m++) f(m0 + m, c[m]);
}
#else // Sixteen registers hold six rows of one V, so the tile goes a column at
      // a time.
constexpr int M3 = 6, M5 = 6, CHUNK = 48;
template <int M, int N>
__attribute__((noinline)) void column(const float *A, int rs, int ks,
                                      const float *B, int ldb, int K, V *out) {
  V c[M] = {};
  _Pragma("unroll 2") for (int k = 0; k < K; k++, B += ldb, A += ks)
      _Pragma("unroll") for (int m = 0; m < M; m++) c[m] +=
      S(A[m * rs]) * *(V *)B;
  _Pragma("unroll") for (int m = 0; m < M; m++) out[m * N] = c[m];
}
template <int M, int N, class F>
inline void tile(const float *A, int rs, int ks, const float *B, int ldb, int K,
                 int m0, F f) {
  V c[M][N];
  for (int n = 0; n < N; n++)
    column<M, N>(A, rs, ks, B + 16 * n, ldb, K, &c[0][n]);
  for (int m = 0; m < M; m++)
    f(m0 + m, c[m]);
}
#endif
template <int M, int N, class F>
inline void rows(int lo, int hi, const float *A, int rs, int ks, const float *B,
                 int ldb, int K, F f) {
  for (; lo + M <= hi; lo += M)
    tile<M, N>(A + (size_t)lo * rs, rs, ks, B, ldb, K, lo, f);
  if constexpr (M > 1)
    if (lo < hi)
      rows<M - 1, N>(lo, hi, A, rs, ks, B, ldb, K, f);
}
static void ada(float *w, float *s, V g) {
  V a = at(s) += g * g;
  at(w) -= .05f * g * rsqrt(a + 1e-20f);
}
static void transpose16(const float *src, int ls, float *dst, int ld) {
  V r[16], t[16];
  for (int i = 0; i < 16; i++)
    r[i] = *(V *)(src + i * ls);
  _Pragma("unroll") for (int s = 0; s < 4; s++) {
    _Pragma("unroll") for (int i = 0; i < 8; i++) {
      t[2 * i] = __builtin_shufflevector(r[i], r[i + 8], 0, 16, 1, 17, 2, 18, 3,
                                         19, 4, 20, 5, 21, 6, 22, 7, 23);
      t[2 * i + 1] =
          __builtin_shufflevector(r[i], r[i + 8], 8, 24, 9, 25, 10, 26, 11, 27,
                                  12, 28, 13, 29, 14, 30, 15, 31);
    }
    memcpy(r, t, sizeof r);
  }
  for (int i = 0; i < 16; i++)
    at(dst + i * ld) = r[i];
}
struct Node {
  int label, word, l, r, height;
};
// Gate panels [block][input][gate][16] for the forward pass, and their
// transposes [80 inputs][gate column][80].
template <int G>
struct Weight {
  static constexpr int P = 16 * G, N = HB * P;
  float *w = mem(EP * N), *s = mem(EP * N), *t = mem(EP * N), *b = mem(N),
        *sb = mem(N);
  void repack(int j) {
    for (int k = 0; k < EP; k += 16)
      for (int g = 0; g < P; g += 16)
        transpose16(w + (j * EP + k) * P + g, P,
                    t + ((k / 80) * N + j * P + g) * 80 + k % 80, 80);
  }
};
struct Part {
  std::vector<int> label, word, l, r, level;
  int leaves, n;
  float *x = mem(MAXN * EP), *dx = mem(MAXN * EP), *g = mem((size_t)MAXN * GU),
        *h = mem(MAXN * HP), *c = mem(MAXN * HP), *dh = mem(MAXN * HP),
        *dc = mem(MAXN * HP), *dy = mem(6 * HP);
  float *gate(int i, int j, int P) {
    return g + ((size_t)j * n + (P == 80 ? leaves : 0)) * 80 +
           (i - (P == 80 ? leaves : 0)) * P;
  }
};
int main(int argc, char **v) {
  std::vector<std::vector<Node>> T;
  std::unordered_map<std::string, int> voc;
  std::ifstream in(v[1]);
  for (std::string s; getline(in, s);) {
    auto &t = T.emplace_back();
    size_t p = 0;
    auto go = [&](auto &go) -> int {
      Node n{s[p + 1] - '0', -1, -1, -1, 0};
      p += 3;
      if (s[p] == '(') {
        n.l = go(go);
        p++;
        n.r = go(go);
        n.height = 1 + std::max(t[n.l].height, t[n.r].height);
      } else {
        size_t e = s.find(')', p);
        n.word = voc.emplace(s.substr(p, e - p), voc.size()).first->second;
        p = e;
      }
      p++;
      t.push_back(n);
      return t.size() - 1;
    };
    go(go);
  }
  int B = atoi(v[2]), NT = atoi(v[3]);
  std::mt19937 rng(1);
  std::normal_distribution<float> nd;
  Weight<3> W;
  Weight<5> U;
  float *emb = mem(voc.size() * EP), *semb = mem(voc.size() * EP),
        *Y = mem(6 * HP), *sY = mem(6 * HP);
  for (size_t i = 0; i < voc.size() * EP; i++)
    if (i % EP < E)
      emb[i] = .1f * nd(rng);
  auto init = [&](auto &w, bool two) {
    for (int j = 0; j < HB; j++) {
      for (int k = 0; k < EP; k++)
        for (int q = 0; q < w.P; q++)
          if (j * 16 + q % 16 < H && (two ? k % HP < H : k < E))
            w.w[(j * EP + k) * w.P + q] = .05f * nd(rng);
      w.repack(j);
    }
  };
  init(W, false);
  init(U, true);
  for (int i = 0; i < 5 * HP; i++)
    if (i % HP < H)
      Y[i] = .1f * nd(rng);
  if (argc > 4) {
    std::ofstream out(v[4], std::ios::binary);
    auto put = [&](float *p, int n) { out.write((char *)p, n * 4); };
    auto unpack = [&](auto &w, bool two) {
      for (int g = 0; g < w.P / 16; g++)
        for (int r = 0; r < H; r++)
          for (int k = 0; k < EP; k++)
            if (two ? k % HP < H : k < E)
              put(w.w + (r / 16 * EP + k) * w.P + g * 16 + r % 16, 1);
    };
    for (size_t i = 0; i < voc.size(); i++)
      put(emb + i * EP, E);
    unpack(W, false);
    unpack(U, true);
    for (int k = 0; k < 5; k++)
      put(Y + k * HP, H);
  }
  std::vector<Part> parts(NT);
  for (int epoch = 0; epoch < 3; epoch++) {
    std::shuffle(T.begin(), T.end(), rng);
    double t0 = omp_get_wtime(), loss = 0;
#pragma omp parallel num_threads(NT) reduction(+ : loss)
    for (size_t s = 0; s < T.size(); s += B) {
      _mm_setcsr(_mm_getcsr() | 0x8040);
      int me = omp_get_thread_num();
      Part &p = parts[me];
      std::vector<int> all, mine, load(NT), id;
      for (size_t i = s; i < std::min(T.size(), s + B); i++)
        all.push_back(i);
      std::stable_sort(all.begin(), all.end(),
                       [&](int a, int b) { return T[a].size() > T[b].size(); });
      for (int i : all) {
        int k = std::min_element(load.begin(), load.end()) - load.begin();
        load[k] += T[i].size();
        if (k == me)
          mine.push_back(i);
      }
      p.level.assign(64, 0);
      for (int i : mine)
        for (auto &n : T[i])
          p.level[n.height + 1]++;
      for (int i = 1; i < 64; i++)
        p.level[i] += p.level[i - 1];
      int n = p.n = p.level[63], L = p.leaves = p.level[1];
      auto next = p.level;
      for (auto *a : {&p.label, &p.word, &p.l, &p.r})
        a->resize(n);
      for (int i : mine) {
        id.clear();
        for (auto &q : T[i]) {
          int k = next[q.height]++;
          id.push_back(k);
          p.label[k] = q.label;
          p.word[k] = q.word;
          if (q.height)
            p.l[k] = id[q.l], p.r[k] = id[q.r];
        }
      }
      for (int i = 0; i < L; i++)
        memcpy(p.x + i * EP, emb + (size_t)p.word[i] * EP, EP * 4);
      for (int j = 0; j < HB; j++)
        rows<M3, 3>(0, L, p.x, EP, 1, W.w + j * EP * 48, 48, E,
                    [&](int i, V *a) {
                      V *b = (V *)(W.b + j * 48), *g = (V *)p.gate(i, j, 48);
                      g[0] = sig(a[0] + b[0]);
                      g[1] = sig(a[1] + b[1]);
                      g[2] = vtanh(a[2] + b[2]);
                      V c = at(p.c + i * HP + j * 16) = g[0] * g[2];
                      at(p.h + i * HP + j * 16) = g[1] * vtanh(c);
                    });
      for (int lv = 1; p.level[lv] < n; lv++) {
        int lo = p.level[lv], hi = p.level[lv + 1];
        for (int i = lo; i < hi; i++)
          memcpy(p.x + i * EP, p.h + p.l[i] * HP, HP * 4),
              memcpy(p.x + i * EP + HP, p.h + p.r[i] * HP, HP * 4);
        for (int j = 0; j < HB; j++)
          rows<M5, 5>(lo, hi, p.x, EP, 1, U.w + j * EP * 80, 80, HP + H,
                      [&](int i, V *a) {
                        V *b = (V *)(U.b + j * 80), *g = (V *)p.gate(i, j, 80);
                        g[0] = sig(a[0] + b[0]);
                        g[1] = sig(a[1] + b[1]);
                        g[2] = vtanh(a[2] + b[2]);
                        g[3] = sig(a[3] + b[3]);
                        g[4] = sig(a[4] + b[4]);
                        V c = at(p.c + i * HP + j * 16) =
                            g[0] * g[2] +
                            g[3] * at(p.c + p.l[i] * HP + j * 16) +
                            g[4] * at(p.c + p.r[i] * HP + j * 16);
                        at(p.h + i * HP + j * 16) = g[1] * vtanh(c);
                      });
      }
      memset(p.dy, 0, 6 * HP * 4);
      memset(p.dc, 0, n * HP * 4);
      for (int i = 0; i < n; i++) {
        V z = at(Y + 5 * HP);
        V *h = (V *)(p.h + i * HP);
        for (int k = 0; k < 5; k++) {
          V a{};
          for (int j = 0; j < HB; j++)
            a += h[j] * at(Y + k * HP + j * 16);
          z[k] += total(a);
        }
        z = vexp(z) * V{1, 1, 1, 1, 1};
        z /= total(z);
        loss -= logf(z[p.label[i]]);
        z[p.label[i]] -= 1;
        z /= (float)all.size();
        at(p.dy + 5 * HP) += z;
        for (int j = 0; j < HB; j++) {
          V d{};
          for (int k = 0; k < 5; k++)
            d += z[k] * at(Y + k * HP + j * 16),
                at(p.dy + k * HP + j * 16) += z[k] * h[j];
          at(p.dh + i * HP + j * 16) = d;
        }
      }
      alignas(64) float flat[CHUNK * GU];
      auto back = [&](int lo, int hi, auto &w, auto sink) {
        constexpr int P = std::decay_t<decltype(w)>::P;
        for (int a = lo; a < hi; a += CHUNK) {
          int e = std::min(hi, a + CHUNK);
          for (int i = a; i < e; i++)
            for (int j = 0; j < HB; j++) {
              V *g = (V *)p.gate(i, j, P);
              int o = i * HP + j * 16;
              V t = vtanh(at(p.c + o)), dh = at(p.dh + o),
                dc = at(p.dc + o) + dh * g[1] * (1.f - t * t), gi = g[0];
              g[0] = dc * g[2] * gi * (1.f - gi);
              g[1] = dh * t * g[1] * (1.f - g[1]);
              g[2] = dc * gi * (1.f - g[2] * g[2]);
              if (P == 80)
                for (int k = 0; k < 2; k++) {
                  int q = (k ? p.r[i] : p.l[i]) * HP + j * 16;
                  at(p.dc + q) = dc * g[3 + k];
                  g[3 + k] = dc * at(p.c + q) * g[3 + k] * (1.f - g[3 + k]);
                }
              memcpy(flat + (i - a) * w.N + j * P, g, P * 4);
            }
          for (int q = 0; q < 4; q++)
            rows<M5, 5>(0, e - a, flat, w.N, 1, w.t + q * w.N * 80, 80, w.N,
                        [&](int i, V *d) { sink(a + i, q, d); });
        }
      };
      for (int lv = 62; lv > 0; lv--)
        back(p.level[lv], p.level[lv + 1], U, [&](int i, int q, V *d) {
          V *o = (V *)(p.dh + (q < 2 ? p.l[i] : p.r[i]) * HP + q % 2 * 80);
          for (int k = 0; k < 5; k++)
            o[k] += d[k];
        });
      back(0, L, W,
           [&](int i, int q, V *d) { memcpy(p.dx + i * EP + q * 80, d, 320); });
#pragma omp barrier
      auto step = [&](auto &w, int j, int K) {
        constexpr int P = std::decay_t<decltype(w)>::P, G = P / 16;
        alignas(64) float d[EP * P] = {};
        V db[G] = {};
        for (auto &q : parts) {
          int lo = G == 5 ? q.leaves : 0, hi = G == 5 ? q.n : q.leaves;
          for (int a = lo; a < hi; a += 96)
            rows<G == 5 ? M5 : M3, G>(0, K, q.x + a * EP, 1, EP,
                                      q.gate(a, j, P), P, std::min(96, hi - a),
                                      [&](int k, V *c) {
                                        for (int g = 0; g < G; g++)
                                          at(d + k * P + g * 16) += c[g];
                                      });
          for (int i = lo; i < hi; i++)
            for (int g = 0; g < G; g++)
              db[g] += at(q.gate(i, j, P) + g * 16);
        }
        for (int k = 0; k < K * P; k += 16)
          ada(w.w + j * EP * P + k, w.s + j * EP * P + k, at(d + k));
        for (int g = 0; g < G; g++)
          ada(w.b + j * P + g * 16, w.sb + j * P + g * 16, db[g]);
        w.repack(j);
      };
      for (int j = me; j < HB; j += NT)
        step(U, j, HP + H), step(W, j, E);
      std::vector<std::pair<int, float *>> touched;
      for (auto &q : parts)
        for (int i = 0; i < q.leaves; i++)
          if (q.word[i] % NT == me)
            touched.push_back({q.word[i], q.dx + i * EP});
      std::sort(touched.begin(), touched.end());
      for (size_t a = 0, e; a < touched.size(); a = e) {
        for (e = a; e < touched.size() && touched[e].first == touched[a].first;)
          e++;
        for (int k = 0; k < E; k += 16) {
          V g{};
          for (size_t i = a; i < e; i++)
            g += at(touched[i].second + k);
          size_t o = (size_t)touched[a].first * EP + k;
          ada(emb + o, semb + o, g);
        }
      }
      if (!me)
        for (int k = 0; k < 5 * HP + 16; k += 16) {
          V g{};
          for (auto &q : parts)
            g += at(q.dy + k);
          ada(Y + k, sY + k, g);
        }
#pragma omp barrier
    }
    double t = omp_get_wtime() - t0;
    printf("{\"loss\": %.6f, \"examples_per_second\": %.1f}\n", loss / T.size(),
           T.size() / t);
  }
}
