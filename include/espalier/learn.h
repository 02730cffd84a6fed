/* The C API of learners: separately compiled models, trained as one network.
 *
 * A learner is plain C, a signature and a table of functions. So any library's
 * `espalier_learner_*` calls take learners that other libraries made, and a
 * program can write its own. A learner, and all that share weights with a
 * `scale` or a `bias` in it, serve one thread at a time. */

#ifndef ESPALIER_LEARN_H
#define ESPALIER_LEARN_H

/* An emitted library's header holds both files. */
#ifndef ESPALIER_ESPALIER_H
#include "espalier.h"
#endif

/* NOLINTBEGIN(readability-identifier-naming, modernize-use-using) */

#ifdef __cplusplus
extern "C" {
#endif

/* Changes whenever a declaration here does. */
#define ESPALIER_LEARNER_ABI 1

typedef struct espalier_learner espalier_learner;

enum { ESPALIER_QUADRATIC = 0, ESPALIER_CROSS_ENTROPY = 1 };

/* A flat vector for each example or node, row-major. */
typedef struct espalier_rows {
  int64_t count, width;
  const double *values;
} espalier_rows;

/* Gives a model's learner the fields other than its input, at each place where
 * a composite has it. `data` was read by that model. */
typedef struct espalier_part_data {
  const espalier_learner *part;
  const espalier_data *data;
} espalier_part_data;

typedef struct espalier_batch {
  /* An update is the mean over this many examples. With 0, it is the number of
   * rows of the input, or else of the target. So give it if those rows are
   * nodes, or if there is neither. */
  int64_t examples;
  const espalier_part_data *context;
  int32_t num_context;
} espalier_batch;

/* ---- Making learners ---- */

/* A call that is given NULL for these takes each of them as zero. */
typedef struct espalier_learner_options {
  double step;
  int32_t error; /* ESPALIER_QUADRATIC or ESPALIER_CROSS_ENTROPY. */
  int32_t average;
  const char *name; /* For messages. NULL describes the learner. */
} espalier_learner_options;

/* `input` is a real field of the examples or the nodes, or NULL for none.
 * `output` is an output of reals, or NULL to end with the model's loss. */
ESPALIER_API espalier_status espalier_learner_of_model(
    espalier_model *model, const char *input, const char *output,
    const espalier_learner_options *options, espalier_learner **learner);

/* `kind` is "identity", "copy", "add", "zero" or "discard". */
ESPALIER_API espalier_status espalier_learner_wiring(
    const char *kind, int64_t width, const espalier_learner_options *options,
    espalier_learner **learner);
ESPALIER_API espalier_status espalier_learner_swap(
    int64_t first, int64_t second, const espalier_learner_options *options,
    espalier_learner **learner);
/* `function` is an element-wise built-in, such as "tanh". */
ESPALIER_API espalier_status espalier_learner_activation(
    const char *function, int64_t width,
    const espalier_learner_options *options, espalier_learner **learner);
/* A scalar or a vector multiplies element by element; a matrix, as a matrix. */
ESPALIER_API espalier_status espalier_learner_scale(
    const espalier_tensor *weights, const espalier_learner_options *options,
    espalier_learner **learner);
ESPALIER_API espalier_status espalier_learner_bias(
    const espalier_tensor *weights, const espalier_learner_options *options,
    espalier_learner **learner);
/* The memory of a `scale` or a `bias` that this library made, as ESPALIER_F64.
 * It may be written to, and lasts as long as the learner. */
ESPALIER_API espalier_status espalier_learner_weights(
    const espalier_learner *learner, espalier_tensor *view);

/* A composite shares its parts' parameters, and does not need their handles. */
ESPALIER_API espalier_status espalier_learner_sequence(
    const espalier_learner *first, const espalier_learner *second,
    espalier_learner **learner);
ESPALIER_API espalier_status espalier_learner_parallel(
    const espalier_learner *left, const espalier_learner *right,
    espalier_learner **learner);

ESPALIER_API void espalier_learner_free(espalier_learner *learner);

/* ---- The three functions ----
 *
 * `batch` may be NULL, and so may an input or a target of width 0. Rows that
 * come back last until the learner's next call. */

ESPALIER_API espalier_status espalier_learner_implement(
    espalier_learner *learner, const espalier_batch *batch,
    const espalier_rows *input, espalier_rows *output);
ESPALIER_API espalier_status
espalier_learner_request(espalier_learner *learner, const espalier_batch *batch,
                         const espalier_rows *input,
                         const espalier_rows *target, espalier_rows *request);
/* Updates every part, or on failure none. The same step also gives the request
 * and the examples' mean error; either pointer may be NULL. */
ESPALIER_API espalier_status
espalier_learner_update(espalier_learner *learner, const espalier_batch *batch,
                        const espalier_rows *input, const espalier_rows *target,
                        espalier_rows *request, double *error);

/* ---- What a learner is ---- */

typedef struct espalier_signature {
  const char *name;
  /* Widths. A loss is an output that has no target. */
  int64_t inputs, outputs, targets;
  int32_t error, average;
  int32_t reads_context; /* Whether it has a use for data. */
  int32_t keeps_rows;    /* Whether it gives a row for each that it takes. */
} espalier_signature;

/* What a forward pass is for. */
enum {
  ESPALIER_FOR_OUTPUT = 0,
  ESPALIER_FOR_REQUEST = 1,
  ESPALIER_FOR_UPDATE = 2
};

/* A step is `forward`, `backward` and `commit`, and may stop after any. */
typedef struct espalier_learner_methods {
  /* A learner with the same parameters, and its own state for a step. A
   * composite makes one for each place where it has this learner. */
  espalier_status (*clone)(const espalier_learner *self,
                           espalier_learner **copy);
  void (*destroy)(espalier_learner *self);
  /* The batch and both rows last until the step ends. An input of width 0 still
   * has a count. */
  espalier_status (*forward)(espalier_learner *self,
                             const espalier_batch *batch, int32_t purpose,
                             const espalier_rows *input, espalier_rows *output);
  /* Leaves an update pending. `error` is the sum over the examples. */
  espalier_status (*backward)(espalier_learner *self,
                              const espalier_rows *target,
                              espalier_rows *request, double *error);
  /* Applies the update. It cannot fail, since `backward` has checked it. */
  void (*commit)(espalier_learner *self);
  /* Why its last call failed. */
  const char *(*message)(const espalier_learner *self);
} espalier_learner_methods;

struct espalier_learner {
  int32_t abi; /* ESPALIER_LEARNER_ABI. */
  const espalier_learner_methods *methods;
  /* The same in all of its clones, which find their data in a batch by it. */
  const void *origin;
  espalier_signature signature;
};

#ifdef __cplusplus
}
#endif

/* NOLINTEND(readability-identifier-naming, modernize-use-using) */

#endif
