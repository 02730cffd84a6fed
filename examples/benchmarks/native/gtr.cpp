// GTR with four rate categories and invariant sites, in f64. Adam at batch 1,
// no shuffling. The whole tree runs up and down for one block of sites at a
// time, so its partials stay in the cache. It rescales at every node. A fifth
// argument names the alignment.
#include "lanes.h"
#include <array>
using D = double __attribute__((vector_size(32)));
constexpr int C = 4, U = 10, NP = 18; // U vectors of four sites to a block

// A number with its derivatives by the NP parameters.
struct Dual {
  double v = 0;
  std::array<double, NP> d{};

  Dual(double x = 0) : v(x) {}
};

Dual lin(double v, const Dual &a, double p, const Dual &b, double q) {
  Dual r(v);
  FOR(i, NP)
  r.d[i] = p * a.d[i] + q * b.d[i];
  return r;
}

Dual operator+(Dual a, Dual b) { return lin(a.v + b.v, a, 1, b, 1); }

Dual operator*(Dual a, Dual b) { return lin(a.v * b.v, a, b.v, b, a.v); }

Dual operator/(Dual a, Dual b) {
  return lin(a.v / b.v, a, 1 / b.v, b, -a.v / b.v / b.v);
}

Dual dexp(Dual a) { return lin(exp(a.v), a, exp(a.v), a, 0); }

// A 4 by 4 matrix.
struct M {
  D r[4];
};

M mul(const M &a, const M &b) {
  M c{};
  FOR(i, 4)
  FOR(k, 4)
  c.r[i] += a.r[i][k] * b.r[k];
  return c;
}

M tr(const M &a) {
  M c;
  FOR(i, 4)
  FOR(k, 4)
  c.r[i][k] = a.r[k][i];
  return c;
}

M axpy(M a, double s, const M &b) {
  FOR(i, 4)
  a.r[i] += s * b.r[i];
  return a;
}

double sum4(D v) { return v[0] + v[1] + v[2] + v[3]; }

struct Node {
  int left = -1, right, tip;
  double length;
};

std::unordered_map<std::string, int> names;

int parse(const char *&p, std::vector<Node> &t) {
  Node n;
  if (*p == '(') {
    n.left = parse(++p, t);
    n.right = parse(++p, t);
    ++p;
  } else {
    const char *e = strchr(p, ':');
    n.tip = names[std::string(p, e)];
    p = e;
  }
  n.length = strtod(p + 1, (char **)&p);
  t.push_back(n);
  return t.size() - 1;
}

// Partials: state, then site.
struct Block {
  D v[4][U];
};

int main(int, char **argv) {
  std::vector<std::vector<Block>> tips;
  std::string line, seq;
  std::vector<std::vector<Node>> trees;
  for (std::ifstream in(argv[5]); getline(in, line) && getline(in, seq);) {
    names[line.substr(1)] = tips.size();
    auto &t = tips.emplace_back(seq.size() / (4 * U));
    FOR(s, seq.size())
    t[s / (4 * U)].v[std::string("ACGT").find(seq[s])][s / 4 % U][s % 4] = 1;
  }
  for (std::ifstream in(argv[1]); getline(in, line);) {
    const char *p = line.c_str();
    parse(p, trees.emplace_back());
  }
  double w[NP] = {-.3,  .9,  -.6, .1, 1.1, .3, -.2, -.4, .2,
                  -1.2, -.3, .2,  .9, 0,   0,  0,   0,   -1.5},
         m1[NP] = {}, m2[NP] = {};
  int step = 0;
  static Block part[64][C], msg[64][C];
  static D inverse[64][U];
  static M P[64][C], dP[64][C], S[64][C][7];
  M one{};
  FOR(i, 4)
  one.r[i][i] = 1;
  std::vector<double> losses, rates;
  FOR(epoch, atoi(argv[4])) {
    double t0 = seconds(), total = 0;
    for (auto &t : trees) {
      // Frequencies, category weights, rates and the generator.
      Dual x[NP], f[4], cw[C], rate[C], Q[4][4], a, b, c, z;
      FOR(i, NP)
      x[i] = w[i], x[i].d[i] = 1, x[i] = dexp(x[i]);
      FOR(i, 4)
      a = a + x[5 + i], b = b + x[13 + i];
      FOR(i, 4)
      f[i] = x[5 + i] / a, cw[i] = x[13 + i] / b, c = c + cw[i] * x[9 + i];
      for (int i = 0, k = 0; i < 4; ++i)
        for (int j = i + 1; j < 4; ++j, ++k) {
          Dual r = k < 5 ? x[k] : 1;
          Q[i][j] = r * f[j];
          Q[j][i] = r * f[i];
        }
      FOR(i, 4) {
        Dual s;
        FOR(j, 4)
        s = s + Q[i][j];
        Q[i][i] = s * -1;
        z = z + f[i] * s;
        rate[i] = x[9 + i] / c;
      }
      M q, dq{};
      FOR(i, 4)
      FOR(j, 4)
      q.r[i][j] = (Q[i][j] = Q[i][j] / z).v;
      Dual share = x[17] / (x[17] + 1);
      int root = t.size() - 1;
      D dw[C][4] = {}, df[4] = {}, dshare = {};
      double drate[C] = {};
      // Transition matrices, keeping each stage of the series in S.
      FOR(n, root)
      FOR(c, C) {
        M A = axpy({}, t[n].length * rate[c].v / 8, q), *s = S[n][c];
        s[0] = axpy(one, .25, A);
        FOR(k, 3)
        s[k + 1] = axpy(one, 1. / (3 - k), mul(A, s[k]));
        FOR(k, 3)
        s[k + 4] = mul(s[k + 3], s[k + 3]);
        P[n][c] = s[6];
        dP[n][c] = {};
      }
      FOR(blk, tips[0].size()) {
        D scale[U];
        Block same;
        FOR(u, U) {
          scale[u] = D{} + 1;
          FOR(i, 4)
          same.v[i][u] = D{} + 1;
        }
        auto partial = [&](int n, int c) -> Block & {
          return t[n].left < 0 ? tips[t[n].tip][blk] : part[n][c];
        };
        // Up the tree.
        FOR(n, root + 1) {
          if (t[n].left < 0)
            FOR(i, 4)
          FOR(u, U)
          same.v[i][u] *= partial(n, 0).v[i][u];
          else FOR(u, U) {
            D p[C][4], s = {};
            FOR(c, C) {
              D r = {};
              FOR(i, 4)
              r += p[c][i] =
                  msg[t[n].left][c].v[i][u] * msg[t[n].right][c].v[i][u];
              s += r;
            }
            s /= C;
            scale[u] *= s;
            s = inverse[n][u] = 1 / s;
            FOR(c, C)
            FOR(i, 4)
            part[n][c].v[i][u] = p[c][i] * s;
          }
          if (n < root)
            FOR(c, C) {
              Block &p = partial(n, c);
              M T = P[n][c];
              FOR(u, U) {
                D y[4] = {};
                FOR(j, 4)
                FOR(i, 4)
                y[i] += T.r[i][j] * p.v[j][u];
                FOR(i, 4)
                msg[n][c].v[i][u] = y[i];
              }
            }
        }
        // The likelihood at the root, and its adjoints.
        FOR(u, U) {
          D v = {}, k = {};
          FOR(i, 4) {
            k += f[i].v * same.v[i][u];
            FOR(c, C)
            v += cw[c].v * f[i].v * part[root][c].v[i][u];
          }
          v *= scale[u];
          D L = (1 - share.v) * v + share.v * k, d = -1 / L,
            e = d * (1 - share.v) * scale[u];
          FOR(l, 4)
          total -= log(L[l]);
          dshare += d * (k - v);
          FOR(i, 4) {
            df[i] += d * share.v * same.v[i][u];
            FOR(c, C)
            dw[c][i] += e * part[root][c].v[i][u],
                part[root][c].v[i][u] = e * (cw[c].v * f[i].v);
          }
        }
        // Down the tree. Adjoints overwrite the values.
        for (int n = root; n >= 0; --n)
          FOR(c, C) {
            if (n < root) {
              Block &p = partial(n, c), &d = msg[n][c];
              FOR(h, 2) {
                D g[2][4] = {};
                FOR(u, U)
                FOR(i, 2)
                FOR(j, 4)
                g[i][j] += d.v[2 * h + i][u] * p.v[j][u];
                FOR(i, 2) {
                  D s = _mm256_hadd_pd(g[i][0], g[i][1]),
                    r = _mm256_hadd_pd(g[i][2], g[i][3]);
                  dP[n][c].r[2 * h + i] += _mm256_permute2f128_pd(s, r, 0x20) +
                                           _mm256_permute2f128_pd(s, r, 0x31);
                }
              }
            }
            if (t[n].left < 0)
              continue;
            Block &l = msg[t[n].left][c], &r = msg[t[n].right][c];
            M T = P[n][c];
            FOR(u, U) {
              D y[4] = {};
              if (n < root)
                FOR(i, 4)
              FOR(j, 4)
              y[j] += T.r[i][j] * msg[n][c].v[i][u];
              else FOR(j, 4) y[j] = part[n][c].v[j][u];
              FOR(j, 4) {
                D e = y[j] * inverse[n][u], was = l.v[j][u];
                l.v[j][u] = e * r.v[j][u];
                r.v[j][u] = e * was;
              }
            }
          }
      }
      // Back through the series.
      FOR(n, root)
      FOR(c, C) {
        double k8 = t[n].length / 8;
        M At = tr(axpy({}, k8 * rate[c].v, q)), *s = S[n][c], d = dP[n][c],
          dA{};
        for (int k = 5; k >= 3; --k)
          d = axpy(mul(d, tr(s[k])), 1, mul(tr(s[k]), d));
        for (int k = 2; k >= 0; --k)
          dA = axpy(dA, 1. / (3 - k), mul(d, tr(s[k]))),
          d = axpy({}, 1. / (3 - k), mul(At, d));
        dA = axpy(dA, .25, d);
        dq = axpy(dq, k8 * rate[c].v, dA);
        FOR(i, 4)
        drate[c] += k8 * sum4(dA.r[i] * q.r[i]);
      }
      // The chain rule to the parameters, and Adam.
      Dual g = share * sum4(dshare);
      FOR(i, 4) {
        g = g + f[i] * sum4(df[i]) + rate[i] * drate[i];
        FOR(j, 4)
        g = g + Q[i][j] * dq.r[i][j] + cw[i] * f[j] * sum4(dw[i][j]);
      }
      ++step;
      FOR(i, NP) {
        m1[i] += .1 * (g.d[i] - m1[i]);
        m2[i] += .001 * (g.d[i] * g.d[i] - m2[i]);
        w[i] -= 1e-3 * m1[i] / (1 - pow(.9, step)) /
                (sqrt(m2[i] / (1 - pow(.999, step))) + 1e-8);
      }
    }
    losses.push_back(total / trees.size());
    rates.push_back(trees.size() / (seconds() - t0));
  }
  report(losses, rates);
}
