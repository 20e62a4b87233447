/* Runs whole_test.cpp's lookup model from several threads at once, and then describes its input and its output. */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "kernels.h"

enum { kThreads = 3, kRuns = 20, kTokens = 4, kScores = kTokens * 16, kWords = 50 };

static kernels_model* model;
static const kernels_signature* signature;
static float expected[kThreads][kScores];

/* This malloc stands in for glibc's throughout the program, the kernels included. */
void* __libc_malloc(size_t bytes);
static __thread int allocations;

void* malloc(size_t bytes) {
  ++allocations;
  return __libc_malloc(bytes);
}

static void check(kernels_status status) {
  if (status != KERNELS_OK) errx(1, "%s", kernels_last_error());
}

static kernels_status run(kernels_session* session, int64_t id, float* scores) {
  const int64_t ids[kTokens] = {id, 1, 2, 3};
  return kernels_session_run_host(session, signature, (const void*[]){ids}, (void*[]){scores}, NULL);
}

/* Thread 0 also gives bad ids, which must harm neither its next run nor another thread's. */
static void* run_often(void* own_id) {
  const int64_t id = *(const int64_t*)own_id;
  kernels_session* session = NULL;
  check(kernels_session_create(model, 1 + (int32_t)id, &session));
  for (int i = 0; i < kRuns; ++i) {
    float scores[kScores];
    if (id == 0 && run(session, kWords, scores) != KERNELS_BAD_ARGUMENT) errx(1, "a bad id was taken");
    check(run(session, id, scores));
    if (memcmp(scores, expected[id], sizeof scores) != 0) errx(1, "thread %d has other scores", (int)id);
  }
  kernels_session_free(session);
  return NULL;
}

static void describe(const kernels_tensor* tensor, const char* end) {
  printf("%s %s ", tensor->name, tensor->type);
  for (size_t i = 0; i < tensor->rank; ++i) printf("%d%s", (int)tensor->shape[i], i + 1 < tensor->rank ? "x" : end);
}

int main(int argc, char** argv) {
  kernels_session* session = NULL;
  check(kernels_model_load(argv[argc - 1], &model));
  check(kernels_model_find(model, "sequence=4", &signature));
  check(kernels_session_create(model, 1, &session));
  const int allocations_before = allocations;
  for (int id = 0; id < kThreads; ++id) check(run(session, id, expected[id]));
  const int is_gpu = kernels_model_describe(model)->is_gpu; /* whose driver may allocate */
  if (allocations_before == 0 || (allocations != allocations_before && !is_gpu)) errx(1, "a run allocated");
  kernels_session_free(session);
  if (memcmp(expected[0], expected[1], sizeof expected[0]) == 0) errx(1, "the scores do not depend on the ids");

  int64_t ids[kThreads] = {0, 1, 2};
  pthread_t threads[kThreads];
  for (int i = 0; i < kThreads; ++i) pthread_create(&threads[i], NULL, run_often, &ids[i]);
  for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
  describe(signature->inputs, " -> ");
  describe(signature->outputs, "\n");
  kernels_model_free(model);
  return 0;
}
