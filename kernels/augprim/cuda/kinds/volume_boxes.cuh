// What the kernels on boxes of volumes share. A block takes GROUP channels side by side: all that are packed together,
// or one if they are many. So a piece has SETS sets of channels, and the values of a set are counted as if dense.

constexpr int SETS = INTERLEAVE / GROUP;

// Turns such a count along a row, or through a dense box, into an offset from the set's first value.
DEVICE u32 spread(u32 index) { return index * SETS; }

template <class T> DEVICE float read_number(u64 first, i64 offset) {
    return load<T>(first + offset * sizeof(T));
}

template <> DEVICE float read_number<Half>(u64 first, i64 offset) { return from_half(load<u16>(first + offset * 2)); }

// An integer is rounded, ties to even, and saturates.
template <class T> DEVICE void write_number(u64 first, i64 offset, float value) {
    constexpr int LEAST = T(-1) < 0 ? -(1 << (8 * sizeof(T) - 1)) : 0, MOST = LEAST + (1 << 8 * sizeof(T)) - 1;
    // The addition keeps a maximum apart from the rounding; see `stored` in expressions.py.
    store(first + offset * sizeof(T), (T)min(max(__float2int_rn(__fadd_rn(value, 0.0f)), LEAST), MOST));
}

template <> DEVICE void write_number<float>(u64 first, i64 offset, float value) { store(first + offset * 4, value); }

template <> DEVICE void write_number<Half>(u64 first, i64 offset, float value) {
    store(first + offset * 2, to_half(value));
}
