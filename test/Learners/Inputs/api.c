/* Drives learners through an emitted library's header. Silent if all is well.
 */

#define _GNU_SOURCE
#include "line.h"

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void expect(int holds, int line) {
  if (holds)
    return;
  printf("line %d fails: %s\n", line, espalier_message());
  exit(1);
}
#define EXPECT(condition) expect(condition, __LINE__)
#define OK(call) EXPECT((call) == ESPALIER_OK)
#define NEAR(x, y) EXPECT(fabs((x) - (y)) < 1e-12)

/* A learner that adds 1 to a scalar, and counts what is asked of it. */
typedef struct {
  espalier_learner base;
  double output, request;
} Counter;

static int forwards, backwards, commits, alive;

static espalier_status cloneCounter(const espalier_learner *self,
                                    espalier_learner **copy) {
  Counter *counter = calloc(1, sizeof(Counter));
  counter->base = *self;
  *copy = &counter->base;
  ++alive;
  return ESPALIER_OK;
}

static void destroy(espalier_learner *self) {
  free(self);
  --alive;
}

static espalier_status forward(espalier_learner *self,
                               const espalier_batch *batch, int32_t purpose,
                               const espalier_rows *input,
                               espalier_rows *output) {
  Counter *counter = (Counter *)self;
  counter->output = input->values[0] + 1;
  *output = (espalier_rows){1, 1, &counter->output};
  ++forwards;
  return ESPALIER_OK;
}

static espalier_status backward(espalier_learner *self,
                                const espalier_rows *target,
                                espalier_rows *request, double *error) {
  Counter *counter = (Counter *)self;
  counter->request = target->values[0] - 1;
  *request = (espalier_rows){1, 1, &counter->request};
  *error = pow(counter->output - target->values[0], 2) / 2;
  ++backwards;
  return ESPALIER_OK;
}

static void commit(espalier_learner *self) { ++commits; }
static const char *message(const espalier_learner *self) { return ""; }

static const espalier_learner_methods methods = {
    cloneCounter, destroy, forward, backward, commit, message};
static const espalier_learner counter = {
    ESPALIER_LEARNER_ABI, &methods, NULL, {"counter", 1, 1, 1}};

/* The same calls in another copy of the runtime. */
static __typeof__(espalier_open) *otherOpen;
static __typeof__(espalier_learner_of_model) *otherOfModel;
static __typeof__(espalier_learner_sequence) *otherSequence;
static __typeof__(espalier_parameter) *otherParameter;

static void openOther(void) {
  void *library = dlopen("./other.so", RTLD_NOW | RTLD_LOCAL);
  EXPECT(library != NULL);
  otherOpen = dlsym(library, "espalier_open");
  otherOfModel = dlsym(library, "espalier_learner_of_model");
  otherSequence = dlsym(library, "espalier_learner_sequence");
  otherParameter = dlsym(library, "espalier_parameter");
  EXPECT(otherSequence != espalier_learner_sequence);
}

/* `n` counters, bracketed at random. The libraries take turns to compose, since
 * each would flatten a chain of its own. */
static espalier_learner *chain(int n, int depth, unsigned *seed) {
  espalier_learner *whole;
  if (n == 1) {
    cloneCounter(&counter, &whole);
    return whole;
  }
  int cut = 1 + rand_r(seed) % (n - 1);
  espalier_learner *first = chain(cut, depth + 1, seed);
  espalier_learner *second = chain(n - cut, depth + 1, seed);
  OK((depth % 3 == 1 ? otherSequence : espalier_learner_sequence)(first, second,
                                                                  &whole));
  espalier_learner_free(first);
  espalier_learner_free(second);
  return whole;
}

static void testEachPartRunsOnce(void) {
  const int n = 12;
  double a = 0.5, b = 20, error;
  espalier_rows input = {1, 1, &a}, target = {1, 1, &b}, request;
  for (unsigned trial = 0; trial < 50; ++trial) {
    unsigned seed = trial;
    espalier_learner *net = chain(n, 0, &seed);
    forwards = backwards = commits = 0;
    OK(espalier_learner_update(net, NULL, &input, &target, &request, &error));
    EXPECT(forwards == n && backwards == n && commits == n);
    NEAR(request.values[0], b - n);
    NEAR(error, 7.5 * 7.5 / 2);
    OK(espalier_learner_request(net, NULL, &input, &target, &request));
    EXPECT(forwards == 2 * n && backwards == 2 * n && commits == n);
    espalier_learner_free(net);
    EXPECT(alive == 0);
  }
}

static void testTwoRuntimes(void) {
  espalier_model *mine, *theirs;
  espalier_learner *f, *g, *net;
  espalier_learner_options options = {.step = 0.01};
  espalier_tensor v, w;
  OK(line_open(ESPALIER_ABI, &mine));
  OK(otherOpen(ESPALIER_ABI, &theirs));
  OK(espalier_parameter(mine, "w", &v));
  OK(otherParameter(theirs, "w", &w));
  OK(otherOfModel(theirs, "a", "b", &options, &f));
  OK(espalier_learner_of_model(mine, "a", "shifted", &options, &g));
  OK(espalier_learner_sequence(f, g, &net));

  espalier_data *data;
  const char *text = "{\"offset\": 1}";
  OK(espalier_read_text(mine, text, strlen(text), "a.json", NULL, &data));
  espalier_part_data context = {g, data};
  espalier_batch batch = {1, &context, 1};

  /* The output is v w a + 1 = 13, which is 3 too much. */
  double a = 3, b = 10, error;
  espalier_rows input = {1, 1, &a}, target = {1, 1, &b}, request;
  OK(espalier_learner_update(net, &batch, &input, &target, &request, &error));
  NEAR(error, 4.5);
  NEAR(request.values[0], 3 - 3 * 4);
  NEAR(*(const double *)v.data, 2 - 0.01 * 3 * 6);
  NEAR(*(const double *)w.data, 2 - 0.01 * 3 * 6);

  /* The other library's fault arrives as a status, after g has gone back. */
  a = 1e160;
  EXPECT(espalier_learner_update(net, &batch, &input, &target, NULL, NULL) ==
         ESPALIER_ERROR);
  EXPECT(strstr(espalier_message(), "not finite") != NULL);
  NEAR(*(const double *)v.data, 1.82);

  EXPECT(espalier_learner_update(net, NULL, &input, &target, NULL, NULL) ==
         ESPALIER_ERROR);
  EXPECT(strstr(espalier_message(), "'offset'") != NULL);
  espalier_data_free(data);
  espalier_model_free(mine);
  espalier_learner_free(f);
  espalier_learner_free(g);
  espalier_learner_free(net);
}

#define REFUSED(call) EXPECT((call) == ESPALIER_BAD_ARGUMENT)

static void testRefusals(void) {
  espalier_learner *wire, *none, stale = counter;
  double values[2] = {1, 2};
  espalier_rows pair = {1, 2, values}, out;
  espalier_rows hollow = {1, 2, NULL}, negative = {-1, 2, values};
  espalier_batch lost = {1, NULL, 1};
  espalier_learner_options unknown = {.error = 7};
  OK(espalier_learner_wiring("identity", 2, NULL, &wire));
  REFUSED(espalier_learner_wiring("braid", 2, NULL, &none));
  REFUSED(espalier_learner_wiring("add", 2, &unknown, &none));
  REFUSED(espalier_learner_wiring("add", 2, NULL, NULL));
  REFUSED(espalier_learner_of_model(NULL, "a", "b", NULL, &none));
  REFUSED(espalier_learner_scale(NULL, NULL, &none));
  REFUSED(espalier_learner_sequence(wire, NULL, &none));
  REFUSED(espalier_learner_sequence(wire, &counter, &none));
  EXPECT(none == NULL && alive == 0);
  REFUSED(espalier_learner_implement(NULL, NULL, &pair, &out));
  REFUSED(espalier_learner_implement(wire, NULL, NULL, &out));
  REFUSED(espalier_learner_implement(wire, NULL, &hollow, &out));
  REFUSED(espalier_learner_implement(wire, NULL, &negative, &out));
  REFUSED(espalier_learner_implement(wire, &lost, &pair, &out));
  REFUSED(espalier_learner_implement(wire, NULL, &pair, NULL));
  stale.abi = ESPALIER_LEARNER_ABI + 1;
  EXPECT(espalier_learner_parallel(wire, &stale, &none) ==
         ESPALIER_ABI_MISMATCH);
  OK(espalier_learner_implement(wire, NULL, &pair, &out));
  NEAR(out.values[1], 2);
  espalier_learner_free(wire);
  espalier_learner_free(NULL);
}

int main(void) {
  openOther();
  testEachPartRunsOnce();
  testTwoRuntimes();
  testRefusals();
  return 0;
}
