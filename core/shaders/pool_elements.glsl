// Reads and writes single elements at any address. The including shader declares src_words.

uint get_element_mask(int bits) { return 0xffffffffu >> (32 - bits); }

uint load_element(int address) { return (src_words[address >> 2] >> ((address & 3) * 8)) & get_element_mask(src_bits); }

// Each invocation computes up to one word of outputs. Adjacent outputs are combined into one non-atomic store.
struct PendingWord {
  int word;
  uint value;
  uint mask;
};

void flush(PendingWord pending) { store_word(pending.word, pending.value, pending.mask); }

void store_element(inout PendingWord pending, int address, uint element) {
  if (address >> 2 != pending.word) {
    flush(pending);
    pending = PendingWord(address >> 2, 0u, 0u);
  }
  pending.value |= element << ((address & 3) * 8);
  pending.mask |= get_element_mask(dst_bits) << ((address & 3) * 8);
}

// The including shader defines this function.
uint compute_element(OutputPosition position);

void main() {
  int outputs_per_word = 4 >> (dst_bits >> 4);
  int end = min((INVOCATION_ID.x + 1) * outputs_per_word, invocations);
  PendingWord pending = PendingWord(0, 0u, 0u);
  for (int index = INVOCATION_ID.x * outputs_per_word; index < end; ++index) {
    OutputPosition position = locate_output(index, ivec2(1), false);
    store_element(pending, position.dst, compute_element(position));
  }
  flush(pending);
}
