/* ---- The model of this build ---- */

kernels_status kernels_model_load(const char* weights, kernels_model** model) {
  if (model != NULL) *model = NULL;
  if (weights == NULL || model == NULL) return refuse_null(__func__);
  return open_model_at(kImage, kBuiltFor, weights, model);
}
