#include <tarn/tarn.h>

#include <cstdlib>
#include <iostream>
#include <vector>

void check(const tarn::Status& status) {
  if (status.ok()) return;
  std::cerr << status.message() << '\n';
  std::exit(1);
}

int main() {
  const auto context = tarn::Context::create({.backend = tarn::Backend::Cpu});  // or Gles
  check(context.status());
  const tarn::Tensor input(*context, {.shape = {1, 1, 2, 4}});  // F32 and NCHW by default
  const tarn::Tensor output(*context, {.shape = {1, 1, 1, 2}});

  tarn::PoolingLayer layer;
  check(layer.configure(input, output, {.type = tarn::PoolingType::Max, .size = {2, 2}, .stride = {2, 2}}));
  check(input.allocate());
  check(output.allocate());

  std::vector<float> result(2);
  check(input.write(std::vector<float>{1, 2, 3, 4, 5, 6, 7, 8}));
  check(layer.run());
  check(output.read(result));
  std::cout << result[0] << ' ' << result[1] << '\n';  // 6 8
}
