/* ---- Errors ---- */

/* A message shows only the first 300 characters of a key, so that a long formula leaves room for the cause. */
static __thread char error_line[1024];

__attribute__((format(printf, 2, 3))) static kernels_status fail(kernels_status status, const char* format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(error_line, sizeof error_line, format, values);
  va_end(values);
  return status;
}
