// Computes the address of an element in each of up to four strided tensors. core/kernels/strided_iterator.h plans it.
// Include it after a PARAMETERS block that starts with:
//   ivec4 iterator_strides[6]; Divisor iterator_sizes[6]; int iterator_rank; int element_count;

// Returns the element's byte offset in each binding's block.
ivec4 get_addresses(int index) {
  ivec4 address = base_bytes;
  // A constant bound unrolls, which keeps the axes in uniform registers.
  for (int i = 0; i < 6; ++i) {
    if (i >= iterator_rank) break;
    int coordinate = index;
    if (i + 1 < iterator_rank) coordinate = divide(index, iterator_sizes[i].size, iterator_sizes[i].reciprocal);
    address += iterator_strides[i] * coordinate;
  }
  return address;
}

// binding[i] has the addresses of four consecutive elements in binding i. Indices are clamped to the last element.
struct Addresses {
  ivec4 binding[4];
};

#if VEC4

Addresses get_vec4_addresses(int index) {
  ivec4 first = get_addresses(index);
  Addresses addresses;
  for (int n = 0; n < 4; ++n) addresses.binding[n] = first[n] + iterator_strides[0][n] * ivec4(0, 1, 2, 3);
  return addresses;
}

#else

void add_axis(int i, inout ivec4 indices, inout Addresses addresses) {
  if (i >= iterator_rank) return;
  ivec4 coordinates = indices;
  if (i + 1 < iterator_rank) {
    for (int n = 0; n < 4; ++n) coordinates[n] = divide(indices[n], iterator_sizes[i].size, iterator_sizes[i].reciprocal);
  }
  for (int n = 0; n < 4; ++n) addresses.binding[n] += iterator_strides[i][n] * coordinates;
}

// The four elements are processed together for each axis, because four separate passes spill registers on Midgard.
Addresses get_vec4_addresses(int index) {
  ivec4 indices = min(index + ivec4(0, 1, 2, 3), element_count - 1);
  Addresses addresses;
  for (int n = 0; n < 4; ++n) addresses.binding[n] = ivec4(base_bytes[n]);
  // Mesa would not unroll a loop of this size.
  add_axis(0, indices, addresses);
  add_axis(1, indices, addresses);
  add_axis(2, indices, addresses);
  add_axis(3, indices, addresses);
  add_axis(4, indices, addresses);
  add_axis(5, indices, addresses);
  return addresses;
}

#endif
