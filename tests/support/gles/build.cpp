namespace tarn::test {

// The gles option selects this file or its counterpart by directory. contexts.h declares the function.
bool build_has_gles() { return true; }

}  // namespace tarn::test
