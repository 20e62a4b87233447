/* ---- Errors ---- */

static __thread char error_line[512];

__attribute__((format(printf, 2, 3))) static kernels_status fail(kernels_status status, const char* format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(error_line, sizeof error_line, format, values);
  va_end(values);
  return status;
}
