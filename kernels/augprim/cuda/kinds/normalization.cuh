// A block takes a slab of `columns` groups, with `team` threads for each. A slab that is cut into parts has a block
// for each, and a first pass leaves their sums in slots. Sums are joined in a fixed order, so a result never varies.

enum Origin { COMPUTED, SCALAR, ARRAY };
constexpr int MEAN = 0, DEVIATION = 2, SCALE = 4, SHIFT = 6;
constexpr int IN_FLIGHT = 4;

// Turns an index along some axes into an offset. The outermost needs no division, and often there is no other.
struct Indexer {
    const uint4* inner;  // innermost first: extent, stride, and the multiplier and shift that divide by the extent
    int count;
    u32 outer_stride;

    template <int N> DEVICE void to_offsets(u32 (&indices)[N]) const {
        u32 offsets[N] = {};
#pragma unroll 1
        for (int n = 0; n < count; ++n) {
            const uint4 axis = __ldg(inner + n);
#pragma unroll
            for (int i = 0; i < N; ++i) {
                const u32 quotient = (__umulhi(indices[i], axis.z) + indices[i]) >> axis.w;
                offsets[i] += (indices[i] - quotient * axis.x) * axis.y;
                indices[i] = quotient;
            }
        }
#pragma unroll
        for (int i = 0; i < N; ++i) indices[i] = offsets[i] + indices[i] * outer_stride;
    }
};

struct Sums {
    double total, squares;
};

template <class F, Origin MEAN_FROM, Origin DEVIATION_FROM, int BIAS> struct Slab {
    static constexpr int RESULT_SIZE = F::IS_HALF ? 2 : 4;
    const Arguments& arguments;
    const Piece piece;
    u32 part, group, rank, team, rank_step, first, end;
    bool active;
    u64 source, target;
    double pivot;

    DEVICE Slab(const Arguments& arguments) : arguments(arguments), piece(arguments.own_piece()) {
        const u32 block = blockIdx.x - piece.first_block, parts = piece.parts, columns = piece.columns;
        team = piece.team, part = block % parts;
        // Neighbouring threads take neighbouring values.
        rank_step = piece.ends_reduced ? 1 : columns;
        rank = threadIdx.x / rank_step % team;
        group = block / parts * columns + (piece.ends_reduced ? threadIdx.x / team : threadIdx.x % columns);
        active = threadIdx.x < columns * team && group < (u32)piece.groups;
        group = min(group, (u32)piece.groups - 1);
        first = part * (u32)piece.part_members;
        end = active ? min(first + (u32)piece.part_members, (u32)piece.members) : 0;
        u32 start[1] = {group};
        const uint4* axes = arguments.array<uint4>(piece.kept_axes);
        Indexer{axes, (int)piece.kept_count, (u32)piece.kept_stride}.to_offsets(start);
        source = arguments.source + piece.source + (u64)start[0] * F::SIZE;
        target = arguments.target + piece.target + (u64)start[0] * RESULT_SIZE;
        if constexpr (MEAN_FROM == COMPUTED) pivot = number(load<typename F::Bits>(source));
        else pivot = given<MEAN, MEAN_FROM>(arguments.second_input + piece.means);
    }

    DEVICE void store_sums() const {
        if (piece.parts == 1) return;
        const Sums sums = joined(own_sums());
        if (!active || rank) return;
        store(slot(part), sums.total);
        store(slot(part) + 8, sums.squares);
    }

    DEVICE void normalize() const {
        Sums sums = {};
        if constexpr (MEAN_FROM == COMPUTED || DEVIATION_FROM == COMPUTED)
            sums = joined(piece.parts == 1 ? own_sums() : slot_sums());
        const double moved = MEAN_FROM == COMPUTED ? sums.total / (double)piece.members : 0.0, mean = pivot + moved;
        double deviation;
        if constexpr (DEVIATION_FROM == COMPUTED)
            deviation = sqrt(fabs(sums.squares / (double)piece.members - moved * moved));
        else deviation = given<DEVIATION, DEVIATION_FROM>(arguments.last_input + piece.deviations);
        const double factor = deviation != 0 ? parameter<SCALE>() / deviation : DEVIATION_FROM == COMPUTED ? 0.0 : 1.0;
        const double shift = parameter<SHIFT>();
        each_member([&](u32 offset, double value) {
            const float result = (float)fma(value - mean, factor, shift);
            if constexpr (RESULT_SIZE == 2) store(target + (u64)offset * 2, to_half(result));
            else store(target + (u64)offset * 4, result);
        });
    }

    DEVICE static double number(typename F::Bits bits) {
        if constexpr (F::IS_BYTE) return (F::DEPTH == I8 ? (int)(i8)bits : (int)bits) + BIAS;
        else if constexpr (F::IS_HALF) return from_half(bits);
        else return __int_as_float(bits);
    }

    template <int SLOT> DEVICE double parameter() const {
        return (double)arguments.parameter<SLOT>(piece.sample) + (double)arguments.parameter<SLOT + 1>(piece.sample);
    }

    template <int SLOT, Origin FROM> DEVICE double given(u64 array) const {
        if constexpr (FROM == ARRAY) return load<double>(array + (u64)group * 8);
        else return parameter<SLOT>();
    }

    DEVICE u64 slot(u32 of_part) const {
        return arguments.scratch + piece.slots + 16 * (group * piece.parts + of_part);
    }

    template <class Visit> DEVICE void each_member(Visit visit) const {
        const uint4* axes = arguments.array<uint4>(piece.reduced_axes);
        const Indexer indexer = {axes, (int)piece.reduced_count, (u32)piece.reduced_stride};
#pragma unroll 1
        for (u32 member = first + rank; member < end; member += IN_FLIGHT * team) {
            u32 offsets[IN_FLIGHT];
            typename F::Bits bits[IN_FLIGHT];
#pragma unroll
            for (int i = 0; i < IN_FLIGHT; ++i) offsets[i] = min(member + i * team, end - 1);
            indexer.to_offsets(offsets);
#pragma unroll
            for (int i = 0; i < IN_FLIGHT; ++i) bits[i] = load<typename F::Bits>(source + (u64)offsets[i] * F::SIZE);
#pragma unroll
            for (int i = 0; i < IN_FLIGHT; ++i)
                if (member + i * team < end) visit(offsets[i], number(bits[i]));
        }
    }

    DEVICE Sums own_sums() const {
        Sums sums = {};
        each_member([&](u32, double value) {
            sums.total += value - pivot;
            sums.squares = fma(value - pivot, value - pivot, sums.squares);
        });
        return sums;
    }

    DEVICE Sums slot_sums() const {
        Sums sums = {};
        for (u32 each = rank; active && each < (u32)piece.parts; each += team)
            sums.total += load<double>(slot(each)), sums.squares += load<double>(slot(each) + 8);
        return sums;
    }

    // Adds up the sums of a group's threads. Every thread of the block must call this.
    DEVICE Sums joined(Sums sums) const {
        shared<Sums>(16 * threadIdx.x) = sums;
        for (u32 half = THREADS / 2; half; half /= 2) {
            if (half >= team) continue;
            __syncthreads();
            if (active && rank < half && rank + half < team) {
                const Sums other = shared<Sums>(16 * (threadIdx.x + half * rank_step));
                sums.total += other.total, sums.squares += other.squares;
                shared<Sums>(16 * threadIdx.x) = sums;
            }
        }
        __syncthreads();
        return shared<Sums>(16 * (threadIdx.x - rank * rank_step));
    }
};
