// Sums, minima and maxima of each channel. A slot holds one block's `Partial`.

enum Fold { ADD, MIN, MAX };

template <Fold FOLD, class T> DEVICE T joined(T a, T b) {
    return FOLD == ADD ? a + b : (FOLD == MIN ? a < b : a > b) ? a : b;  // a NaN in `a` gives `b`
}

template <Fold FOLD> DEVICE float neutral() {
    return FOLD == ADD ? 0.0f : __int_as_float(FOLD == MIN ? 0x7F800000 : (int)0xFF800000);
}

template <Fold FOLD_, bool SQUARES_, int CHANNELS> struct Partial {
    static constexpr Fold FOLD = FOLD_;
    static constexpr bool SQUARES = SQUARES_;
    double total[CHANNELS], squares[CHANNELS], pivot[CHANNELS];

    DEVICE Partial() {
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c) total[c] = neutral<FOLD>(), squares[c] = pivot[c] = 0;
    }

    // Joins the threads' results. Says whether this is the one thread that has them all.
    DEVICE bool join_threads() {
        constexpr int WARPS = THREADS / 32;
        const int warp = threadIdx.x / 32;
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c) {
#pragma unroll
            for (int distance = 16; distance; distance /= 2) {
                total[c] = joined<FOLD>(total[c], __shfl_xor_sync(~0u, total[c], distance));
                if (SQUARES) squares[c] += __shfl_xor_sync(~0u, squares[c], distance);
            }
            if (threadIdx.x % 32) continue;
            shared<double>(16 * (c * WARPS + warp)) = total[c];
            shared<double>(16 * (c * WARPS + warp) + 8) = squares[c];
        }
        __syncthreads();
        if (threadIdx.x) return false;
#pragma unroll
        for (int i = 0; i < CHANNELS * WARPS; ++i) {
            if (i % WARPS == 0) continue;
            total[i / WARPS] = joined<FOLD>(total[i / WARPS], shared<double>(16 * i));
            if (SQUARES) squares[i / WARPS] += shared<double>(16 * i + 8);
        }
        return true;
    }

    DEVICE void store_in_slot(const Arguments& arguments) {
        if (!join_threads()) return;
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c) {
            const u64 slot = arguments.slots + blockIdx.x * (u64)sizeof(Partial) + 24 * c;
            store(slot, total[c]);
            if (SQUARES) store(slot + 8, squares[c]), store(slot + 16, pivot[c]);
        }
    }

    DEVICE bool join_slots(const Arguments& arguments, const Piece& piece) {
        for (i64 part = piece.first_part + threadIdx.x; part < piece.end_part; part += THREADS) {
#pragma unroll
            for (int c = 0; c < CHANNELS; ++c) {
                const u64 slot = arguments.slots + part * sizeof(Partial) + 24 * c;
                total[c] = joined<FOLD>(total[c], load<double>(slot));
                if (SQUARES) squares[c] += load<double>(slot + 8), pivot[c] = load<double>(slot + 16);
            }
        }
        return join_threads();
    }
};

// Makes an expression that is written for channel 0 read another channel of a unit.
template <class F> struct OneChannel {
    const Unit<F>& unit;
    int channel;

    DEVICE auto at(int pixel, int) const { return unit.at(pixel, channel); }
};

// `value(unit, pixel, channel)` gives a float.
template <class F, class P, class Value> DEVICE void reduce_floats(const Arguments& arguments, Value value) {
    P partial;
    if constexpr (P::SQUARES) {
        const Part* part = arguments.parts + blockIdx.x;
        const i64 step = F::PLANES > 1 ? part->plane : F::SIZE;
#pragma unroll
        for (int c = 0; c < F::CHANNELS; ++c) {
            Unit<F> first = {};
            first.planes[0].insert(0, load<typename F::Bits>(arguments.source + part->low + c * step));
            partial.pivot[c] = value(first, 0, 0);
        }
    }
    Either<P::FOLD == ADD, double, float> total[F::CHANNELS];
#pragma unroll
    for (int c = 0; c < F::CHANNELS; ++c) total[c] = neutral<P::FOLD>();
    each_unit<F>(arguments, [&](const Unit<F>& unit) {
#pragma unroll
        for (int i = 0; i < Unit<F>::PIXELS * F::CHANNELS; ++i) {
            const int k = i / F::CHANNELS, c = i % F::CHANNELS;
            const float found = value(unit, k, c);
            if constexpr (P::SQUARES) {
                const double distance = k < unit.pixels ? found - partial.pivot[c] : 0.0;
                total[c] += distance, partial.squares[c] = fma(distance, distance, partial.squares[c]);
            } else {
                const float counted = k < unit.pixels ? found : neutral<P::FOLD>();
                if constexpr (P::FOLD == ADD) total[c] += counted;
                else total[c] = P::FOLD == MIN ? fminf(counted, total[c]) : fmaxf(counted, total[c]);
            }
        }
    });
#pragma unroll
    for (int c = 0; c < F::CHANNELS; ++c) partial.total[c] = total[c];
    partial.store_in_slot(arguments);
}

// Gives `take(plane, index, word)` the words of levels, with the bytes of FILL past the end of a row.
template <class F, u32 FILL, class Take> DEVICE void each_word(const Arguments& arguments, Take take) {
    static_assert(F::IS_BYTE && (F::CHANNELS == 1 || F::CHANNELS == 3));
    constexpr int WORDS = 4 * Unit<F>::CHUNKS;
    each_unit<F>(arguments, [&](Unit<F>& unit) {
        if (unit.pixels < Unit<F>::PIXELS) {
#pragma unroll
            for (int i = 0; i < F::PLANES * WORDS; ++i) {
                const u32 beyond = __funnelshift_lc(0, ~0u, max(8 * unit.pixels * F::PIXEL - 32 * (i % WORDS), 0));
                u32& word = unit.planes[i / WORDS].word[i % WORDS];
                word = (word & ~beyond) | ((FILL ^ F::ZEROS) & beyond);
            }
        }
#pragma unroll
        for (int i = 0; i < F::PLANES * WORDS; ++i)
            take(i / WORDS, i % WORDS, unit.planes[i / WORDS].word[i % WORDS] ^ F::ZEROS);
    });
}

// A dot product with ones and zeros picks a channel's bytes out of a word and adds them.
template <class F, class P> DEVICE void sum_levels(const Arguments& arguments) {
    u32 total[F::CHANNELS] = {}, squares[F::CHANNELS] = {};
    each_word<F, 0>(arguments, [&](int plane, int index, u32 word) {
#pragma unroll
        for (int place = 0; place < F::INTERLEAVE; ++place) {
            const int c = plane + (index + place) % F::INTERLEAVE;
            const u32 ones = F::INTERLEAVE == 1 ? 0x01010101u : 0x01000001u << 8 * place;
            total[c] = __dp4a(word, ones, total[c]);
            if (P::SQUARES) squares[c] = __dp4a(word, word & ones * 255, squares[c]);
        }
    });
    P partial;
#pragma unroll
    for (int c = 0; c < F::CHANNELS; ++c) partial.total[c] = total[c], partial.squares[c] = squares[c];
    partial.store_in_slot(arguments);
}

// The extreme of 16-bit halves has that of their upper bytes, so a word and its shifted copy cover all four.
template <class F, class P> DEVICE void bound_levels(const Arguments& arguments) {
    constexpr u32 FILL = P::FOLD == MIN ? ~0u : 0u;
    u32 best[3][2] = {{FILL, FILL}, {FILL, FILL}, {FILL, FILL}};
    each_word<F, FILL>(arguments, [&](int plane, int index, u32 word) {
#pragma unroll
        for (int odd = 0; odd < 2; ++odd) {
            u32& own = best[F::PLANES > 1 ? plane : index % 3][odd];
            const u32 halves = odd ? word : word << 8;
            own = P::FOLD == MIN ? __vminu2(own, halves) : __vmaxu2(own, halves);
        }
    });
    u32 levels[3] = {FILL & 255, FILL & 255, FILL & 255};
#pragma unroll
    for (int i = 0; i < 12; ++i) {
        const int c = F::PLANES > 1 ? i / 4 : i % F::CHANNELS;
        levels[c] = joined<P::FOLD>(levels[c], best[i / 4][i % 2] >> (i & 2 ? 24 : 8) & 255);
    }
    P partial;
#pragma unroll
    for (int c = 0; c < F::CHANNELS; ++c) partial.total[c] = levels[c];
    partial.store_in_slot(arguments);
}
