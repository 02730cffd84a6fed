/* A query planner with a learned cost model. It builds join trees in memory,
 * trains on what they cost, then ranks candidates from several threads. */

#include "planner.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
  TABLES = 5,
  PLANS = 32, /* In a batch. */
  NODES = PLANS * (2 * TABLES - 1),
  STEPS = 600,
  THREADS = 4,
  QUERIES = 50 /* For each thread. */
};

static espalier_model *model;
static int32_t scan, join; /* The constructors' numbers. */

static void check(espalier_status status) {
  if (status == ESPALIER_OK)
    return;
  fprintf(stderr, "%s\n", espalier_message());
  exit(1);
}

static int draw(uint64_t *seed, int bound) {
  *seed = *seed * 6364136223846793005U + 1442695040888963407U;
  return (int)((*seed >> 33) % bound);
}

/* Candidates for one query, as flat arrays. */
typedef struct {
  int32_t numNodes, numChildren;
  int32_t roots[PLANS], constructors[NODES];
  int32_t childBegin[NODES + 1], children[NODES];
  const char *method[NODES];
  double logRows[NODES], logCost[PLANS];
} Plans;

static int32_t addNode(Plans *plans, int32_t constructor, double rows) {
  int32_t node = plans->numNodes++;
  plans->constructors[node] = constructor;
  plans->logRows[node] = log(rows);
  plans->childBegin[node + 1] = plans->numChildren;
  return node;
}

/* Joins the tables in a random order. The formulas stand in for running it. */
static void addPlan(Plans *plans, int plan, const double *sizes,
                    uint64_t *seed) {
  static const char *const methods[] = {"hash", "merge", "loop"};
  int32_t parts[TABLES];
  double cost = 0;
  for (int t = 0; t < TABLES; ++t)
    parts[t] = addNode(plans, scan, sizes[t]);
  for (int left = TABLES; left > 1; --left) {
    int method = draw(seed, 3), pick = draw(seed, left - 1);
    int32_t outer = parts[pick], inner = parts[left - 1];
    double m = exp(plans->logRows[outer]), n = exp(plans->logRows[inner]);
    cost += method == 0   ? m + 3 * n
            : method == 1 ? m * log(m) + n * log(n)
                          : m * n;
    plans->children[plans->numChildren++] = outer;
    plans->children[plans->numChildren++] = inner;
    parts[pick] = addNode(plans, join, fmax(m, n));
    plans->method[parts[pick]] = methods[method];
  }
  plans->roots[plan] = parts[0];
  plans->logCost[plan] = log(cost);
}

static espalier_data *makeQuery(Plans *plans, uint64_t *seed, int withCosts) {
  double sizes[TABLES];
  for (int t = 0; t < TABLES; ++t)
    sizes[t] = 10 << draw(seed, 10);
  *plans = (Plans){0};
  for (int plan = 0; plan < PLANS; ++plan)
    addPlan(plans, plan, sizes, seed);

  const int64_t nodes = NODES, examples = PLANS;
  const espalier_column columns[] = {
      {.values = {"method", ESPALIER_TEXT, 1, &nodes, plans->method}},
      {.values = {"log_rows", ESPALIER_F64, 1, &nodes, plans->logRows}},
      {.values = {"log_cost", ESPALIER_F64, 1, &examples, plans->logCost}}};
  const espalier_arrays arrays = {.num_examples = PLANS,
                                  .num_nodes = NODES,
                                  .roots = plans->roots,
                                  .constructors = plans->constructors,
                                  .child_begin = plans->childBegin,
                                  .children = plans->children,
                                  .num_children = plans->numChildren,
                                  .columns = columns,
                                  .num_columns = withCosts ? 3 : 2};
  espalier_data *data;
  check(espalier_read_arrays(model, &arrays, &data));
  return data;
}

static void train(void) {
  espalier_trainer *trainer;
  check(espalier_trainer_new(model, (const char *[]){"threads=1", NULL},
                             &trainer));
  uint64_t seed = 0;
  for (int step = 0; step < STEPS; ++step) {
    Plans plans;
    espalier_data *batch = makeQuery(&plans, &seed, 1);
    check(espalier_step(trainer, batch, NULL));
    espalier_data_free(batch);
  }
  espalier_trainer_free(trainer);
}

/* One thread's queries, and how far its choices were from the best plans. */
typedef struct {
  pthread_t thread;
  uint64_t seed;
  double chosen, first;
} Worker;

static void *plan(void *argument) {
  Worker *worker = argument;
  espalier_context *context;
  check(espalier_context_new(model, 1, &context));
  for (int query = 0; query < QUERIES; ++query) {
    Plans plans;
    espalier_data *candidates = makeQuery(&plans, &worker->seed, 0);
    espalier_tensor output;
    check(espalier_forward(context, candidates,
                           &(espalier_call){.entry = "cost"}));
    check(espalier_output(context, 0, &output));
    const float *predicted = output.data;
    int chosen = 0, best = 0;
    for (int p = 1; p < PLANS; ++p) {
      chosen = predicted[p] < predicted[chosen] ? p : chosen;
      best = plans.logCost[p] < plans.logCost[best] ? p : best;
    }
    worker->chosen += plans.logCost[chosen] - plans.logCost[best];
    worker->first += plans.logCost[0] - plans.logCost[best];
    espalier_data_free(candidates);
  }
  espalier_context_free(context);
  return NULL;
}

int main(void) {
  check(planner_open(ESPALIER_ABI, &model));
  check(espalier_constructor(model, "Scan", &scan));
  check(espalier_constructor(model, "Join", &join));
  train();

  Worker workers[THREADS] = {0};
  for (int t = 0; t < THREADS; ++t) {
    workers[t].seed = t + 1;
    if (pthread_create(&workers[t].thread, NULL, plan, &workers[t]) != 0)
      return 1;
  }
  double chosen = 0, first = 0;
  for (int t = 0; t < THREADS; ++t) {
    pthread_join(workers[t].thread, NULL);
    chosen += workers[t].chosen / (THREADS * QUERIES);
    first += workers[t].first / (THREADS * QUERIES);
  }
  printf(
      "the chosen plans cost %.2f times the best, and random ones %.2f times\n",
      exp(chosen), exp(first));
  espalier_model_free(model);
  return 0;
}
