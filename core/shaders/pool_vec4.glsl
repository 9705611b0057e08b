// Accumulators of four elements, with one element in each register so that they can be swizzled.

#if OP != MAX

#define Accumulator vec4
Accumulator combine(Accumulator a, Accumulator b) { return a + b; }
Accumulator to_accumulator(uvec4 words) { return to_terms(words); }
uvec4 finish_words(Accumulator acc, vec4 divisors) { return pack(finish_sums(acc, divisors, DST_TYPE), DST_TYPE); }

#elif TYPE <= F16

#define Accumulator uvec4
Accumulator combine(Accumulator a, Accumulator b) { return max_top_keys(a, b); }
Accumulator to_accumulator(uvec4 words) { return to_top_keys(TYPE == F32 ? words : words.xxyy << ivec4(16, 0, 16, 0)); }
uvec4 finish_words(Accumulator acc, vec4 divisors) { return finish_keys(pack(acc >> (32 - kBits), TYPE)); }

#else

#define Accumulator uvec4
Accumulator combine(Accumulator a, Accumulator b) { return max(a, b); }
Accumulator to_accumulator(uvec4 words) { return unpack(to_keys(words)); }
uvec4 finish_words(Accumulator acc, vec4 divisors) { return finish_keys(pack(acc, TYPE)); }

#endif
