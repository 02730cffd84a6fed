// Symbolic regression with the points of one formula in the lanes. Adam, no
// shuffling. Formulas are interned as they are read; each batch is grouped by
// formula inside the clock.
#include "lanes.h"

struct Node {
  char op;
  int a, b;
  float value;
};

using Formula = std::vector<Node>;

// Appends a formula's nodes in post-order.
int parse(const char *&p, Formula &f) {
  while (*p == ' ')
    ++p;
  Node n{};
  if (*p == '(') {
    n.op = p[1];
    p = strchr(p, ' ');
    n.a = parse(p, f);
    if (*p == ' ')
      n.b = parse(p, f);
    ++p;
  } else if (*p == 'x')
    n.op = *p++;
  else if (isalpha(*p))
    n.op = 'c', n.a = *p++ - 'a';
  else
    n.op = 'n', n.value = strtof(p, (char **)&p);
  f.push_back(n);
  return f.size() - 1;
}

int main(int, char **argv) {
  std::ifstream in(argv[1]);
  int B = atoi(argv[3]);
  std::string line;
  getline(in, line);
  std::unordered_map<std::string, int> ids;
  std::vector<Formula> fs;
  std::vector<int> id;
  std::vector<float> X, Y;
  while (getline(in, line)) {
    size_t c = line.find(',');
    auto [it, fresh] = ids.emplace(line.substr(0, c), fs.size());
    if (fresh) {
      const char *p = line.c_str();
      parse(p, fs.emplace_back());
    }
    float x, y;
    sscanf(&line[c], ",%f,%f", &x, &y);
    id.push_back(it->second);
    X.push_back(x);
    Y.push_back(y);
  }
  Adam co({1, 1, 1, 1});
  int t = 0, N = id.size();
  std::vector<double> losses, rates;
  std::vector<std::vector<int>> groups(fs.size());
  constexpr int U = 4;
  static V val[256][U], aux[256][U], adj[256][U];
  FOR(epoch, atoi(argv[4])) {
    double t0 = seconds(), sum = 0;
    for (int b = 0; b < N; b += B) {
      int n = std::min(B, N - b);
      V g[4] = {}, loss = {};
      FOR(i, n)
      groups[id[b + i]].push_back(b + i);
      FOR(k, fs.size()) {
        auto &f = fs[k];
        auto &rows = groups[k];
        int last = f.size() - 1;
        for (size_t s = 0; s < rows.size(); s += 8 * U) {
          V x[U] = {}, y[U] = {}, m[U] = {};
          FOR(i, std::min<size_t>(8 * U, rows.size() - s))(
              (float *)x)[i] = X[rows[s + i]],
                     ((float *)y)[i] = Y[rows[s + i]], ((float *)m)[i] = 1;
          // Forward, over U vectors of points.
          FOR(i, f.size()) {
            Node o = f[i];
            V *v = val[i], *l = val[o.a], *r = val[o.b];
            switch (o.op) {
            case 'x':
              FOR(u, U)
              v[u] = x[u];
              break;
            case 'c':
              FOR(u, U)
              v[u] = all(co.w[o.a]);
              break;
            case 'n':
              FOR(u, U)
              v[u] = all(o.value);
              break;
            case '+':
              FOR(u, U)
              v[u] = l[u] + r[u];
              break;
            case '-':
              FOR(u, U)
              v[u] = l[u] - r[u];
              break;
            case '*':
              FOR(u, U)
              v[u] = l[u] * r[u];
              break;
            case 's':
              FOR(u, U)
              vsincos(l[u], v[u], aux[i][u]);
            }
          }
          FOR(u, U) {
            V e = (val[last][u] - y[u]) * m[u];
            loss += 0.5f * e * e;
            adj[last][u] = e / float(n);
          }
          // Backward.
          for (int i = last; i >= 0; --i) {
            Node o = f[i];
            V *d = adj[i], *l = adj[o.a], *r = adj[o.b];
            switch (o.op) {
            case 'c':
              FOR(u, U)
              g[o.a] += d[u];
              break;
            case '+':
              FOR(u, U)
              l[u] = r[u] = d[u];
              break;
            case '-':
              FOR(u, U)
              l[u] = d[u], r[u] = -d[u];
              break;
            case '*':
              FOR(u, U)
              l[u] = d[u] * val[o.b][u], r[u] = d[u] * val[o.a][u];
              break;
            case 's':
              FOR(u, U)
              l[u] = d[u] * aux[i][u];
            }
          }
        }
        rows.clear();
      }
      FOR(i, 4)
      co.g[i] = total(g[i]);
      co.step(0.05f, ++t);
      sum += total(loss);
    }
    losses.push_back(sum / N);
    rates.push_back(N / (seconds() - t0));
  }
  report(losses, rates);
}
