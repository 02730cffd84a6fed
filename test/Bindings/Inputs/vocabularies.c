/* Evaluates one sentence, then trains on another. */

#include "lstm.h"

#include <stdio.h>
#include <string.h>

static espalier_data *readWith(espalier_model *model, const char *text,
                               const char *option) {
  espalier_data *data;
  espalier_read_text(model, text, strlen(text), NULL,
                     (const char *[]){option, NULL}, &data);
  return data;
}

static void run(const char *devOption, const char *trainOption) {
  printf("%s, then %s\n", devOption, trainOption);
  espalier_model *model;
  espalier_result *result;
  lstm_open(ESPALIER_ABI, &model);
  espalier_data *dev = readWith(model, "(1 (1 dull) (2 film))", devOption);
  espalier_eval(model, dev, NULL, &result);
  espalier_data *train = readWith(model, "(3 (3 good) (2 film))", trainOption);
  if (espalier_train(model, train, NULL, NULL, NULL, &result) == ESPALIER_OK) {
    espalier_vocabulary(model, "Word", &result);
    fputs(espalier_result_json(result), stdout);
    espalier_eval(model, dev, NULL, &result);
  }
  puts(espalier_message());
}

/* The first read sizes the table, and so makes the parameters anew. */
static void keepView(void) {
  espalier_model *model;
  espalier_tensor before, after;
  lstm_open(ESPALIER_ABI, &model);
  espalier_parameter(model, "U", &before);
  readWith(model, "(1 (1 dull) (2 film))", NULL);
  *(float *)before.data = 7;
  espalier_parameters_changed(model);
  espalier_parameter(model, "U", &after);
  printf("an early view writes %g\n", *(const float *)after.data);
}

int main(void) {
  run("for=eval", "for=train");
  run("format=ptb", "settle");
  run("format=ptb", "format=ptb");
  keepView();
  return 0;
}
