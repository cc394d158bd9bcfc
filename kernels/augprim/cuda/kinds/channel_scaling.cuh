// Three passes. Each block folds a part of a set's values into a slot, the set's first block joins the slots into
// scales, and each block maps its part. A thread keeps to one channel. Joins have a fixed order, so no result varies.

constexpr int TEAM = THREADS / GROUP, ACTIVE = TEAM * GROUP;  // threads for each channel, and in all

DEVICE float infinity() { return __int_as_float(0x7F800000); }

// The least and the greatest value, or the count, the mean and the sum of squared deviations.
struct Partial {
    double first, second, third;

    DEVICE static Partial neutral() { return BY_RANGE ? Partial{infinity(), -infinity(), 0} : Partial{0, 0, 0}; }

    DEVICE static Partial at(u64 slot) { return {load<double>(slot), load<double>(slot + 8), load<double>(slot + 16)}; }

    DEVICE void put(u64 slot) const { store(slot, first), store(slot + 8, second), store(slot + 16, third); }

    DEVICE Partial joined(Partial other) const {
        if (BY_RANGE) return {min(first, other.first), max(second, other.second), 0};
        const double count = first + other.first, distance = other.second - second;
        const double share = other.first / max(count, 1.0);
        return {count, second + distance * share, third + other.third + distance * distance * first * share};
    }

    // The first GROUP threads get their channel's result.
    DEVICE Partial of_all_threads() const {
        Partial own = *this;
        const int rank = threadIdx.x / GROUP;
#pragma unroll 1
        for (int distance = THREADS / 2; distance; distance /= 2) {
            if (distance >= TEAM) continue;
            if (rank >= distance && rank < 2 * distance) offer(threadIdx.x) = own;
            __syncthreads();
            if (rank < distance && rank + distance < TEAM) own = own.joined(offer(threadIdx.x + distance * GROUP));
        }
        return own;
    }

    DEVICE static Partial& offer(int thread) { return *(Partial*)&shared<double>(24 * thread); }
};

// A block's part of a set of channels.
struct Part {
    const Arguments& arguments;
    const Piece piece;
    const u32 set, number;

    DEVICE Part(const Arguments& given)
        : arguments(given), piece(given.own_piece()),
          set((u32)(blockIdx.x - piece.first_block) % SETS), number((u32)(blockIdx.x - piece.first_block) / SETS) {}

    // That of the thread's channel. After the parts' slots comes one for the scale.
    DEVICE u64 slot(i64 part) const {
        return arguments.scratch + piece.scratch + 24 * (part * INTERLEAVE + set + threadIdx.x % GROUP);
    }

    DEVICE int parameter(int slot) const {
        const int count = arguments.sample_count;
        const float* own = arguments.spilled + slot * count + piece.sample;
        return __float_as_int(count > 1 ? __ldg(own) : arguments.packed_params[slot]);
    }

    // Gives `take(index, value)` the thread's values.
    template <class Take> DEVICE void each_value(Take take) const {
        const u64 source = arguments.source + piece.source + set * sizeof(Input);
        const u32 length = piece.width * GROUP, height = piece.height, size = piece.depth * height * length;
        const u32 end = min((number + 1) * (u32)piece.share, size);
        const bool is_dense = piece.plane == piece.height * piece.width * INTERLEAVE;
        if (threadIdx.x >= ACTIVE) return;
#pragma unroll 1
        for (u32 first = number * (u32)piece.share + threadIdx.x; first < end; first += IN_FLIGHT * ACTIVE) {
            float values[IN_FLIGHT];
            if (is_dense) {
#pragma unroll
                for (int i = 0; i < IN_FLIGHT; ++i)
                    values[i] = read_number<Input>(source, spread(min(first + i * ACTIVE, end - 1)));
            } else {
#pragma unroll
                for (int i = 0; i < IN_FLIGHT; ++i) {
                    const u32 index = min(first + i * ACTIVE, end - 1), row = index / length;
                    const i64 start = row / height * piece.plane + row % height * piece.row;
                    values[i] = read_number<Input>(source, start + spread(index % length));
                }
            }
#pragma unroll
            for (int i = 0; i < IN_FLIGHT; ++i)
                if (first + i * ACTIVE < end) take(first + i * ACTIVE, values[i]);
        }
    }
};

DEVICE void fold_part(const Arguments& arguments) {
    const Part part(arguments);
    Partial own;
    if constexpr (BY_RANGE) {
        float low = infinity(), high = -infinity();
        part.each_value([&](u32, float value) {
            if (fabsf(value) < infinity()) low = fminf(low, value), high = fmaxf(high, value);
        });
        own = {low, high, 0};
    } else {
        int count = 0;
        double pivot = 0, total = 0, squares = 0;
        part.each_value([&](u32, float value) {
            if (value == 0 || !(fabsf(value) < infinity())) return;
            if (!count++) pivot = value;
            const double distance = value - pivot;
            total += distance, squares = fma(distance, distance, squares);
        });
        const double shift = total / max(count, 1);
        own = {(double)count, pivot + shift, max(squares - total * shift, 0.0)};
    }
    own = own.of_all_threads();
    if (threadIdx.x < GROUP) own.put(part.slot(part.number));
}

// The scale is stored as the origin, the factor, and the greatest value.
DEVICE void settle_scale(const Arguments& arguments) {
    const Part part(arguments);
    if (part.number) return;
    const i64 parts = part.piece.blocks / SETS;
    Partial own = Partial::neutral();
    for (i64 n = threadIdx.x / GROUP; n < parts && threadIdx.x < ACTIVE; n += TEAM)
        own = own.joined(Partial::at(part.slot(n)));
    own = own.of_all_threads();
    if (threadIdx.x >= GROUP) return;
    const double unit = BY_RANGE ? own.second - own.first : sqrt(own.third / max(own.first, 1.0));
    Partial{BY_RANGE ? own.first : own.second, unit > 0 ? 1 / unit : 0, own.second}.put(part.slot(parts));
}

// `value(part, points)` computes the kernel's expression.
template <class Value> DEVICE void map_part(const Arguments& arguments, Value value) {
    const Part part(arguments);
    const Partial scale = Partial::at(part.slot(part.piece.blocks / SETS));
    const u64 target = arguments.target + part.piece.target + part.set * sizeof(Output);
    part.each_value([&](u32 index, float stored) {
        const float position = (stored - scale.first) * scale.second;
        const float points[] = {stored, position, (float)scale.first, (float)scale.third};
        write_number<Output>(target, spread(index), value(part, points));
    });
}
