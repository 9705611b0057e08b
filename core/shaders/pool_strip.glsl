// Computes a strip of outputs along Y, and reads each source row once however many windows contain it.
//
// The including shader defines Accumulator (four registers) and the functions below. At most three accumulators are
// live, to fit Mali's 32 registers at full occupancy. If WINDOW=ANY cannot afford three, set SHARES_ROWS to 0.

Accumulator combine(Accumulator a, Accumulator b);
// These reduce the taps along X of the row at `address`: into `acc`, or alone for small windows.
Accumulator add_row(Accumulator acc, int address);
Accumulator pool_row(int address);
void store_output(Accumulator acc, int y, int address);

#if WINDOW == ANY

Accumulator add_rows(Accumulator acc, int src, inout int row, int end) {
  for (; row < end; row += axes[Y].taps.dilation) acc = add_row(acc, src + row * axes[Y].src_stride_bytes);
  return acc;
}

#if SHARES_ROWS

void pool_strip(int src, int dst, int y) {
  int row = y * axes[Y].taps.stride - axes[Y].taps.pad;
  if (row < 0) row += int(ceil((-0.5 - float(row)) * axes[Y].taps.reciprocal)) * axes[Y].taps.dilation;
  // The accumulators cover the rows before the next window, those before the window after that, and the rest.
  Accumulator first_acc = Accumulator(kIdentity);
  Accumulator second_acc = Accumulator(kIdentity);
  for (int last = min(y + strip_rows * y_spacing, axes[Y].end); y < last; y += y_spacing) {
    Windows windows = axes[Y].taps;
    int row_stride = windows.stride * y_spacing;
    int start = y * windows.stride - windows.pad;
    int end = min(start + (windows.size - 1) * windows.dilation + 1, windows.input_size);
    row = max(row, start);
    first_acc = add_rows(first_acc, src, row, min(start + row_stride, end));
    second_acc = add_rows(second_acc, src, row, min(start + 2 * row_stride, end));
    first_acc = combine(first_acc, second_acc);
    Accumulator last_acc = add_rows(Accumulator(kIdentity), src, row, end);
    store_output(combine(first_acc, last_acc), y, dst);
    first_acc = second_acc;
    second_acc = last_acc;
    dst += y_spacing * axes[Y].dst_stride_bytes;
  }
}

#else

void pool_strip(int src, int dst, int y) {
  for (int last = min(y + strip_rows * y_spacing, axes[Y].end); y < last; y += y_spacing) {
    Taps rows = clip_taps(axes[Y].taps, y, 0, get_tap_bounds(axes[Y].taps, y));
    int end = rows.first + rows.count * axes[Y].taps.dilation;
    store_output(add_rows(Accumulator(kIdentity), src, rows.first, end), y, dst);
    dst += y_spacing * axes[Y].dst_stride_bytes;
  }
}

#endif
#else

void pool_strip(int src, int dst, int y) {
  const int kStride = WINDOW == HALVING ? 2 : 1;
  Windows windows = axes[Y].taps;
  int row = y * kStride - windows.pad;
  src += row * axes[Y].src_stride_bytes;
  // The accumulators belong to the window that ends next, and to the one after it.
  Accumulator first_acc = Accumulator(kIdentity);
  Accumulator last_acc = Accumulator(kIdentity);
  for (int last = min(y + strip_rows, axes[Y].end); y < last; ++row) {
    Accumulator next = Accumulator(kIdentity);
    if (uint(row) < uint(windows.input_size)) next = pool_row(src);
    src += axes[Y].src_stride_bytes;
    first_acc = combine(first_acc, next);
    if (row == y * kStride + (windows.size - 1 - windows.pad)) {
      store_output(first_acc, y++, dst);
      dst += axes[Y].dst_stride_bytes;
      if (WINDOW == HALVING) first_acc = windows.size == 3 ? next : Accumulator(kIdentity);
    }
    if (WINDOW == SLIDING) {
      first_acc = combine(last_acc, next);
      last_acc = next;
    }
  }
}

#endif
