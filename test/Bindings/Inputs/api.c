/* Calls the C API as a program would, rightly and wrongly, on sums.esp. It
 * prints only its own failures, so any other output is the library's. */

#include "sums.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) check(condition, #condition, __LINE__)
#define OK(call) CHECK((call) == ESPALIER_OK)
#define NEAR(a, b) CHECK(fabs((a) - (b)) < 1e-5)
/* The call fails with these words, and the model still works. */
#define REFUSED(call, status, words)                                           \
  (CHECK((call) == (status) && strstr(espalier_message(), words)),             \
   NEAR(predict(context), 3))
#define BAD(call, words) REFUSED(call, ESPALIER_BAD_ARGUMENT, words)
#define LIST(...) ((const char *[]){__VA_ARGS__, NULL})
#define INTS(...) ((const int32_t[]){__VA_ARGS__})
#define SHAPE(...) ((const int64_t[]){__VA_ARGS__})

enum { NUMBER, JOIN, BAG };

static espalier_model *model;
static espalier_context *context;
static espalier_data *data;

static void check(int holds, const char *text, int line) {
  if (holds)
    return;
  printf("api.c:%d: failed: %s\nthe message is: %s\n", line, text,
         espalier_message());
  exit(1);
}

/* Join(Join(3, 1), 4), in an order that is not pre-order. */
static const float xs[] = {4, 0, 1, 3, 0}, targets[] = {5};
static const int64_t five = 5, one = 1;
static const espalier_column columns[] = {
    {.values = {"x", ESPALIER_F32, 1, &five, xs}},
    {.values = {"target", ESPALIER_F32, 1, &one, targets}}};
static const int32_t roots[] = {4}, children[] = {3, 2, 1, 0};
static const int32_t constructors[] = {NUMBER, JOIN, NUMBER, NUMBER, JOIN};
static const int32_t childBegin[] = {0, 0, 2, 2, 2, 4};
static const espalier_arrays tree = {
    1, 5, roots, constructors, childBegin, children, 4, NULL, columns, 2};

static float first(espalier_tensor tensor) {
  return *(const float *)tensor.data;
}

static float valueOf(espalier_context *own, const espalier_data *examples) {
  espalier_tensor y;
  OK(espalier_forward(own, examples, &(espalier_call){.entry = "y"}));
  OK(espalier_output(own, 0, &y));
  return first(y);
}

static float predict(espalier_context *own) { return valueOf(own, data); }

static float valueOfArrays(espalier_arrays arrays) {
  espalier_data *examples;
  OK(espalier_read_arrays(model, &arrays, &examples));
  float value = valueOf(context, examples);
  espalier_data_free(examples);
  return value;
}

static void setW(double w) {
  OK(espalier_set_parameter(
      model, &(espalier_tensor){"w", ESPALIER_F64, 0, NULL, &w}));
}

static void expectJson(espalier_result *result, const char *text) {
  CHECK(strstr(espalier_result_json(result), text) != NULL);
  espalier_result_free(result);
}

static void testCommands(void) {
  espalier_result *result;
  OK(espalier_predict(context, data, NULL, &result));
  expectJson(result, "{\"y\": 3, \"joins\": [[[3, 6], 2], [[2, 4], 1]]}\n");
  OK(espalier_eval(model, data, NULL, &result));
  expectJson(result, "\"loss\": 2,");
  OK(espalier_grad(model, data, LIST("wrt=x"), &result));
  expectJson(result, "\"w\": -16, \"v\": [0, 0]}, \"inputs\": {\"x\": [[null, "
                     "null, -0.5, -0.5, -1]]}");

  const char *text = "{\"x\": 1}\n{\"x\": 7, \"sign\": \"minus\"}";
  espalier_data *two, *second;
  OK(espalier_read_text(model, text, strlen(text), "two.jsonl", NULL, &two));
  CHECK(espalier_data_size(two) == 2);
  OK(espalier_data_select(two, SHAPE(1), 1, &second));
  REFUSED(espalier_eval(model, two, NULL, &result), ESPALIER_ERROR,
          "two.jsonl:1:1: error: the example has no 'target'");
  espalier_data_free(two);
  NEAR(valueOf(context, second), -7);
  espalier_data_free(second);
}

static void testBackward(void) {
  espalier_tensor x = {"x", ESPALIER_F64, 1, SHAPE(3), (double[]){1, 2, 3}},
                  got;
  espalier_call call = {.entry = "joins",
                        .fields = &x,
                        .num_fields = 1,
                        .backward = 1,
                        .wrt = LIST("x")};
  OK(espalier_forward(context, data, &call));
  OK(espalier_output(context, 0, &got));
  CHECK(got.rank == 2 && got.shape[0] == 2 && got.shape[1] == 2);
  NEAR(first(got), 2.25);
  OK(espalier_output_offsets(context, &got));
  CHECK(got.shape[0] == 2 && ((const int64_t *)got.data)[1] == 2);

  /* The root's first element, plus the inner node's second: y + 2 h. */
  espalier_tensor seeds[2] = {
      {NULL, ESPALIER_F32, 2, SHAPE(2, 2), (float[]){1, 0, 0, 1}}};
  for (int again = 0; again < 2; ++again) {
    OK(espalier_backward(context, seeds, 2));
    OK(espalier_parameter_gradient(context, "w", &got, NULL));
    NEAR(first(got), 6 + 2 * 3);
    OK(espalier_field_gradient(context, "x", &got));
    NEAR(first(got), 0.25 + 2 * 0.5);
    NEAR(((const float *)got.data)[2], 0.5);
  }
  setW(0.5);
  BAD(espalier_backward(context, seeds, 2),
      "have changed since the forward call");

  call.freeze = LIST("w");
  OK(espalier_forward(context, data, &call));
  OK(espalier_backward(context, seeds, 2));
  OK(espalier_parameter_gradient(context, "v", &got, NULL));
  NEAR(first(got), 2.25);
  BAD(espalier_parameter_gradient(context, "w", &got, NULL), "is frozen");
  OK(espalier_forward(context, data, &call));
  seeds[0].shape = SHAPE(4, 1);
  BAD(espalier_backward(context, seeds, 2),
      "seed 0 has the shape [4, 1], but must have [2, 2]");
  BAD(espalier_backward(context, seeds, 1), "set its 'backward'");
  x.shape = SHAPE(2);
  BAD(espalier_forward(context, data, &call),
      "has the shape [2], but must have [3]");
}

static void testArrays(void) {
  espalier_arrays a = tree;
  /* Join(h, h), where h = Join(3, 1) is one node. */
  a.num_nodes = 4, a.roots = INTS(0),
  a.constructors = INTS(JOIN, JOIN, NUMBER, NUMBER);
  a.child_begin = INTS(0, 2, 4, 4, 4), a.children = INTS(1, 1, 2, 3),
  a.num_columns = 1;
  a.columns = &(espalier_column){
      .values = {"x", ESPALIER_I32, 1, SHAPE(4), INTS(0, 0, 3, 1)}};
  NEAR(valueOfArrays(a), 2);

  a = tree, a.constructors = INTS(NUMBER, BAG, NUMBER, NUMBER, JOIN);
  NEAR(valueOfArrays(a), 0.5 * (10 * 3 + 1 + 4));
  a.child_fields = INTS(1, 1, 0, 1);
  NEAR(valueOfArrays(a), 0.5 * (3 + 1 + 4));

  espalier_column signs[] = {
      columns[0],
      {{"sign", ESPALIER_TEXT, 1, &five, LIST("minus", NULL, NULL, NULL)},
       (uint8_t[]){1, 0, 0, 0, 0}}};
  a = tree, a.columns = signs;
  NEAR(valueOfArrays(a), -1);
  espalier_data *none = data;
  signs[1].present = NULL;
  BAD(espalier_read_arrays(model, &a, &none), "node 3: expected a text");
  CHECK(none == NULL);
  signs[1].values.type = ESPALIER_I32,
  signs[1].values.data = INTS(2, 0, 0, 0, 0);
  BAD(espalier_read_arrays(model, &a, &none), "a number from 0 to 1");
  signs[0].values.shape = SHAPE(3);
  BAD(espalier_read_arrays(model, &a, &none),
      "has the shape [3], but must have [5]");
}

#define BAD_TREE(change, words)                                                \
  (a = tree, a.change, BAD(espalier_read_arrays(model, &a, &none), words))

static void testBadTrees(void) {
  espalier_arrays a;
  espalier_data *none;
  BAD_TREE(children = INTS(3, 5, 1, 0), "node 1 has the child 5");
  BAD_TREE(children = INTS(3, -1, 1, 0), "node 1 has the child -1");
  BAD_TREE(children = INTS(3, 4, 1, 0), "a cycle");
  BAD_TREE(children = INTS(1, 2, 1, 0), "a cycle");
  BAD_TREE(children = INTS(3, 3, 1, 0), "node 2 is in no tree");
  BAD_TREE(roots = INTS(5), "has the root 5");
  BAD_TREE(constructors = INTS(3, JOIN, NUMBER, NUMBER, JOIN),
           "the constructor 3");
  BAD_TREE(constructors = INTS(JOIN, JOIN, NUMBER, NUMBER, JOIN),
           "no child for the field 'left'");
  BAD_TREE(constructors = INTS(NUMBER, NUMBER, NUMBER, NUMBER, JOIN),
           "take only 0");
  BAD_TREE(child_begin = INTS(0, 0, 2, 2, 2, 9), "no range");
  BAD_TREE(num_examples = 0, "no examples");
  BAD_TREE(num_nodes = -1, "negative");
  BAD_TREE(roots = NULL, "roots is null");
  BAD_TREE(constructors = NULL, "constructors is null");
  BAD_TREE(child_begin = NULL, "child_begin is null");
  BAD_TREE(children = NULL, "children is null");
  BAD_TREE(columns = NULL, "columns is null");
}

static void testBadCalls(void) {
  espalier_model *other;
  espalier_result *result;
  espalier_data *none;
  espalier_tensor view;
  REFUSED(sums_open(ESPALIER_ABI + 1, &other), ESPALIER_ABI_MISMATCH, "ABI");
  BAD(sums_open(ESPALIER_ABI, NULL), "model is null");
  BAD(espalier_eval(NULL, data, NULL, &result), "model is null");
  BAD(espalier_eval(model, NULL, NULL, &result), "data is null");
  BAD(espalier_eval(model, data, NULL, NULL), "result is null");
  BAD(espalier_train(model, NULL, NULL, NULL, NULL, &result), "data is null");
  BAD(espalier_predict(NULL, data, NULL, &result), "context is null");
  BAD(espalier_forward(context, data, NULL), "call is null");
  BAD(espalier_forward(context, data, &(espalier_call){0}), "entry is null");
  BAD(espalier_output(context, 0, NULL), "view is null");
  BAD(espalier_output(context, 1, &view), "no value 1");
  BAD(espalier_step(NULL, data, NULL), "trainer is null");
  BAD(espalier_parameter(model, NULL, &view), "name is null");
  BAD(espalier_save_weights(model, NULL), "path is null");
  BAD(espalier_read_text(model, NULL, 1, NULL, NULL, &none), "text is null");
  BAD(espalier_read_files(model, NULL, 1, NULL, &none), "paths is null");
  BAD(espalier_data_select(data, SHAPE(1), 1, &none), "no example 1");
  BAD(espalier_set_parameter(
          model, &(espalier_tensor){"v", ESPALIER_F32, 1, &five, xs}),
      "must have [2]");
  BAD(espalier_set_parameter(
          model, &(espalier_tensor){"w", ESPALIER_F32, 0, NULL, NULL}),
      "is null");
  BAD(espalier_eval(model, data, LIST("epoch=1"), &result),
      "unknown option 'epoch'");
  espalier_trainer *trainer;
  BAD(espalier_eval(model, data, LIST("format=json"), &result),
      "'format' is not an option of this call");
  BAD(espalier_predict(context, data, LIST("threads=2"), &result),
      "'threads' is not an option of this call");
  BAD(espalier_read_text(model, "{}", 2, NULL, LIST("vectors=v=v.txt"), &none),
      "'vectors' is not an option of this call");
  BAD(espalier_trainer_new(model, LIST("output=weights"), &trainer),
      "'output' is not an option of this call");
  BAD(espalier_eval(model, data, LIST("batch=0"), &result), "--batch");
  REFUSED(espalier_parameter(model, "u", &view), ESPALIER_ERROR,
          "no parameter 'u'");
  REFUSED(espalier_load_weights(model, "missing"), ESPALIER_ERROR,
          "missing: error");
  OK(sums_open(ESPALIER_ABI, &other));
  BAD(espalier_eval(other, data, NULL, &result), "another model");
  espalier_model_free(other);
}

static void testTraining(void) {
  espalier_trainer *trainer;
  espalier_result *result;
  espalier_tensor w;
  double loss;
  OK(espalier_save_weights(model, "start.safetensors"));
  OK(espalier_parameter(model, "w", &w));
  OK(espalier_trainer_new(model, LIST("momentum=0.5"), &trainer));
  OK(espalier_step(trainer, data, &loss));
  NEAR(loss, 2);
  NEAR(first(w), 0.5 + 0.01 * 16);
  OK(espalier_step(trainer, data, NULL));
  espalier_trainer_free(trainer);
  float stepped = first(w);

  OK(espalier_load_weights(model, "start.safetensors"));
  OK(espalier_train(model, data, data, LIST("momentum=0.5", "epochs=2"), NULL,
                    &result));
  expectJson(result, "\n{\"epoch\": 2,");
  NEAR(first(w), stepped);
  *(float *)w.data = 0.5F;
  OK(espalier_parameters_changed(model));
  REFUSED(espalier_train(model, data, NULL, NULL, &(int){1}, &result),
          ESPALIER_INTERRUPTED, "stopped");
}

/* Each prediction sees w as 0.5 or as 1, and never a mixture. */
static void *predictOften(void *unused) {
  espalier_context *own;
  OK(espalier_context_new(model, 2, &own));
  for (int i = 0; i < 100; ++i) {
    espalier_data *examples;
    OK(espalier_read_arrays(model, &tree, &examples));
    float y = valueOf(own, i % 2 ? examples : data);
    CHECK(y == 3 || y == 8);
    espalier_data_free(examples);
  }
  espalier_context_free(own);
  return unused;
}

static void testThreads(void) {
  pthread_t threads[3];
  for (int t = 0; t < 3; ++t)
    CHECK(pthread_create(&threads[t], NULL, predictOften, NULL) == 0);
  for (int i = 1; i <= 100; ++i)
    setW(i % 2 ? 1 : 0.5);
  for (int t = 0; t < 3; ++t)
    pthread_join(threads[t], NULL);
}

/* A context and a trainer with threads of their own go on in a forked child. */
static void testFork(void) {
  espalier_context *own;
  espalier_trainer *trainer;
  espalier_data *many;
  const int64_t examples[64] = {0};
  OK(espalier_data_select(data, examples, 64, &many));
  OK(espalier_context_new(model, 2, &own));
  OK(espalier_trainer_new(model, LIST("threads=2"), &trainer));
  NEAR(valueOf(own, many), 3);
  int status = 0;
  pid_t child = fork();
  if (child == 0) {
    alarm(60);
    double loss;
    NEAR(valueOf(own, many), 3);
    OK(espalier_step(trainer, many, &loss));
    NEAR(loss, 2);
  } else {
    CHECK(waitpid(child, &status, 0) == child && status == 0);
  }
  espalier_trainer_free(trainer);
  espalier_context_free(own);
  espalier_data_free(many);
  if (child == 0)
    _exit(0);
}

int main(void) {
  int32_t bag;
  OK(sums_open(ESPALIER_ABI, &model));
  OK(espalier_constructor(model, "Sum.Bag", &bag));
  CHECK(bag == BAG);
  OK(espalier_context_new(model, 1, &context));
  OK(espalier_read_arrays(model, &tree, &data));
  testCommands();
  testBackward();
  testArrays();
  testBadTrees();
  testBadCalls();
  testTraining();
  testThreads();
  testFork();
  espalier_model_free(model);
  NEAR(predict(context), 3);
  espalier_context_free(context);
  espalier_data_free(data);
  return 0;
}
