#include "tests/support/test_tensor.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <stdexcept>

#include "tests/support/status.h"

namespace tarn::test {
namespace {

constexpr std::size_t kTailBytes = 64;

// Elements of 1, 2, 4 or 8 bytes, little-endian. The sizes are constants so that each copy is one instruction.
class Elements {
 public:
  Elements(std::vector<std::byte>& memory, DataType type) : data_(memory.data()), size_(element_size(type)) {}

  void set(std::size_t index, std::uint64_t bits) const { copy(data_ + (index * size_), &bits); }
  [[nodiscard]] std::uint64_t get(std::size_t index) const {
    std::uint64_t bits = 0;
    copy(&bits, data_ + (index * size_));
    return bits;
  }

 private:
  void copy(void* destination, const void* source) const {
    if (size_ == 8) {
      std::memcpy(destination, source, 8);
    } else if (size_ == 4) {
      std::memcpy(destination, source, 4);
    } else if (size_ == 2) {
      std::memcpy(destination, source, 2);
    } else {
      std::memcpy(destination, source, 1);
    }
  }

  std::byte* data_;
  std::size_t size_;
};

// The low bits differ between elements and between tensors, so that copied poison is detected too.
std::vector<std::byte> make_poison(DataType type, std::size_t count) {
  constexpr std::array<std::uint64_t, kAllTypes.size()> kPoison{
      0x7FC00000, 0x7E00, 0xF0, 0x70, 0x7FF0, 0x7FFFFFF0, 0x7FFFFFFFFFFFFFF0, 0x7FF8000000000000, 0xF0};
  static thread_local std::uint32_t serial = 0;
  const std::uint32_t first = ++serial;
  const std::uint64_t poison = kPoison.at(static_cast<std::size_t>(type));
  std::vector<std::byte> memory(count * element_size(type));
  const Elements elements(memory, type);
  for (std::size_t i = 0; i < count; ++i) elements.set(i, poison | ((first + static_cast<std::uint32_t>(i)) % 13));
  return memory;
}

}  // namespace

TestTensor::TestTensor(const Context& context, const TensorInfo& info, Guard guard) : tensor_(context, info) {
  require(info.validate());
  const std::size_t count = (info.bytes() + (guard == Guard::Front ? kTailBytes : 0)) / element_size(info.type);
  const TensorInfo row{.shape = {count}, .type = info.type};
  snapshot_ = make_poison(info.type, count);
  if (context.backend() == Backend::Cpu) {
    const std::span<std::byte> memory = host_.emplace(snapshot_.size(), guard).bytes();
    row_ = Tensor(context, row);
    require(row_.import_memory(memory));
    require(tensor_.import_memory(memory));
  } else if (guard == Guard::Front) {
    row_ = Tensor(context, row);
    require(row_.allocate());
    tensor_ = get_value(row_.view(info));
  } else {
    require(tensor_.allocate());
    row_ = get_value(tensor_.view(row));
  }
  require(row_.write(snapshot_));
}

void TestTensor::write(const std::vector<double>& values, Region region) {
  const std::vector<std::size_t> offsets = get_element_offsets(info(), region);
  if (values.size() != offsets.size()) throw std::invalid_argument("the values do not fill " + describe(info()));
  const DataType type = info().type;
  const Elements elements(snapshot_, type);
  for (std::size_t i = 0; i < offsets.size(); ++i) elements.set(offsets[i], encode(type, values[i]));
  require(row_.write(snapshot_));
}

std::vector<double> TestTensor::read(Region region) const {
  std::vector<std::byte> memory = download();
  const std::vector<std::size_t> offsets = get_element_offsets(info(), region);
  const DataType type = info().type;
  const Elements elements(memory, type);
  std::vector<double> values(offsets.size());
  for (std::size_t i = 0; i < offsets.size(); ++i) values[i] = decode(type, elements.get(offsets[i]));
  return values;
}

void TestTensor::make_read_only() const {
  if (host_) host_->make_read_only();
}

testing::AssertionResult TestTensor::unchanged() const { return matches_snapshot(download()); }

testing::AssertionResult TestTensor::unchanged_outside(Region region) const {
  std::vector<std::byte> memory = download();
  std::vector<std::byte> snapshot = snapshot_;
  const Elements actual(memory, info().type);
  const Elements expected(snapshot, info().type);
  for (const std::size_t offset : get_element_offsets(info(), region)) actual.set(offset, expected.get(offset));
  return matches_snapshot(memory);
}

std::vector<std::byte> TestTensor::download() const {
  std::vector<std::byte> memory(snapshot_.size());
  require(row_.read(memory));
  return memory;
}

testing::AssertionResult TestTensor::matches_snapshot(const std::vector<std::byte>& memory) const {
  if (std::memcmp(memory.data(), snapshot_.data(), snapshot_.size()) == 0) return testing::AssertionSuccess();
  const auto byte = static_cast<std::size_t>(std::ranges::mismatch(memory, snapshot_).in1 - memory.begin());
  return testing::AssertionFailure() << "an out-of-bounds write at element " << byte / element_size(info().type)
                                     << " of the memory of " << describe(info());
}

}  // namespace tarn::test
