#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace tarn {

/// The bytes of a Constant, with the common members of `std::vector<std::byte>`.
///
/// The constants of a loaded model share the file's buffer, so their bytes may have any alignment. The first call of a
/// non-const member copies shared bytes into private, aligned storage. Use a const reference to read without a copy.
class ConstantData {
 public:
  using value_type = std::byte;
  using size_type = std::size_t;
  using iterator = std::byte*;
  using const_iterator = const std::byte*;

  ConstantData() = default;
  ConstantData(std::vector<std::byte> bytes) : private_(std::move(bytes)) {}
  ConstantData(std::initializer_list<std::byte> bytes) : private_(bytes) {}
  template <std::input_iterator Iterator>
  ConstantData(Iterator first, Iterator last) : private_(first, last) {}

  /// Refers to `bytes` without a copy. They must stay valid and unchanged while `owner`, which is not null, lives.
  static ConstantData share(std::span<const std::byte> bytes, std::shared_ptr<const void> owner) {
    ConstantData result;
    result.shared_ = bytes;
    result.owner_ = std::move(owner);
    return result;
  }

  [[nodiscard]] std::size_t size() const { return is_shared() ? shared_.size() : private_.size(); }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] const std::byte* data() const { return is_shared() ? shared_.data() : private_.data(); }
  [[nodiscard]] const_iterator begin() const { return data(); }
  [[nodiscard]] const_iterator end() const { return data() + size(); }
  const std::byte& operator[](std::size_t index) const { return data()[index]; }
  operator std::vector<std::byte>() const { return {begin(), end()}; }

  [[nodiscard]] std::byte* data() { return detach().data(); }
  [[nodiscard]] iterator begin() { return data(); }
  [[nodiscard]] iterator end() { return data() + size(); }
  std::byte& operator[](std::size_t index) { return detach()[index]; }
  void reserve(std::size_t count) { detach().reserve(count); }
  void resize(std::size_t count, std::byte value = {}) { detach().resize(count, value); }
  void push_back(std::byte value) { detach().push_back(value); }
  void clear() { *this = ConstantData(); }
  void assign(std::size_t count, std::byte value) { *this = std::vector(count, value); }
  template <std::input_iterator Iterator>
  void assign(Iterator first, Iterator last) {
    *this = ConstantData(first, last);
  }
  template <std::input_iterator Iterator>
  iterator insert(const_iterator position, Iterator first, Iterator last) {
    const std::ptrdiff_t offset = position - std::as_const(*this).begin();
    private_.insert(detach().begin() + offset, first, last);
    return begin() + offset;
  }

  [[nodiscard]] std::byte at(std::size_t index) const {
    // The standard library throws, so that this header also compiles with -fno-exceptions.
    return static_cast<std::byte>(std::string_view(reinterpret_cast<const char*>(data()), size()).at(index));
  }
  std::byte& at(std::size_t index) { return detach().at(index); }

  friend bool operator==(const ConstantData& left, const ConstantData& right) {
    return std::ranges::equal(left, right);
  }

 private:
  [[nodiscard]] bool is_shared() const { return owner_ && !shared_.empty(); }

  // owner_ is kept, so that pointers from earlier const calls stay valid.
  std::vector<std::byte>& detach() {
    if (is_shared()) {
      private_.assign(shared_.begin(), shared_.end());
      shared_ = {};
    }
    return private_;
  }

  std::vector<std::byte> private_;
  std::span<const std::byte> shared_;
  std::shared_ptr<const void> owner_;
};

}  // namespace tarn
