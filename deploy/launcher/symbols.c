/* ISO C has no cast from an object's pointer to a function's. */
static int import_symbol(void* library, const char* symbol, void* function_pointer) {
  void* const address = dlsym(library, symbol);
  memcpy(function_pointer, &address, sizeof address);
  return address != NULL;
}
