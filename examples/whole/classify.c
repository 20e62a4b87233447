/* Classifies a sentence's token ids with a model from tune build --whole, for a CPU or a GPU. The model takes BERT's
 * input_ids, attention_mask and perhaps token_type_ids, as int64, and gives a logit for each class.
 *
 *   cc -O2 -Ikernels classify.c kernels/kernels.c -ldl -pthread -o classify
 *   ./classify kernels/kernels.weights 101 2307 3185 102
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernels.h"

static void check(kernels_status status) {
  if (status != KERNELS_OK) errx(1, "%s", kernels_last_error());
}

int main(int argc, char** argv) {
  const int tokens = argc - 2;
  if (tokens < 1) errx(2, "give a weights file, and then token ids");
  kernels_model* model = NULL;
  kernels_session* session = NULL;
  check(kernels_model_load(argv[1], &model));
  check(kernels_session_create(model, 0, &session));

  /* The sentence is padded to the first length that holds it, of those that the model was built for. */
  const kernels_model_info* const info = kernels_model_describe(model);
  size_t fit = 0;
  while (fit < info->signature_count && info->signatures[fit]->inputs[0].shape[1] < tokens) ++fit;
  if (fit == info->signature_count) errx(1, "the model was built for fewer than %d tokens", tokens);
  const kernels_signature* const signature = info->signatures[fit];

  const size_t bytes = signature->inputs[0].bytes;
  int64_t *ids = calloc(1, bytes), *mask = calloc(1, bytes), *types = calloc(1, bytes);
  float* logits = malloc(signature->outputs[0].bytes);
  for (int i = 0; i < tokens; ++i) ids[i] = atoll(argv[2 + i]), mask[i] = 1;
  check(kernels_session_run_host(session, signature, (const void*[]){ids, mask, types}, (void*[]){logits}, NULL));

  int best = 0;
  for (int i = 1; i < signature->outputs[0].shape[1]; ++i) best = logits[i] > logits[best] ? i : best;
  printf("class %d, with the logit %.6f\n", best, logits[best]);
  free(ids), free(mask), free(types), free(logits);
  kernels_session_free(session);
  kernels_model_free(model);
  return 0;
}
