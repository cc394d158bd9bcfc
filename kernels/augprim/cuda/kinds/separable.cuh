// Two passes. The first sums along z, into floats in scratch memory. In the second a block takes a tile of one plane:
// it sums along y into shared memory, margins included, and from there along x.
//
// A thread makes RUN neighbouring sums at once, so that it loads each value once for all of them.

struct Taps {
    const float* weights;
    const int* indices;  // of the positions along the axis, from `count / 2` before it; negative where the border is 0
    int count;
};

DEVICE Taps taps_of(const Arguments& arguments, i64 weights, i64 indices, i64 count) {
    return {arguments.array<float>(weights), arguments.array<int>(indices), (int)count};
}

// Sums the outputs from `first` on, along an axis of `extent`. Those past its end get anything.
template <class Read> DEVICE void sum_run(const Taps& taps, int first, int extent, float (&sums)[RUN], Read read) {
    const int* indices = taps.indices + first;
    const int wanted = min(extent - first, RUN) + taps.count - 1;
    float window[2 * RUN];
    const auto fill = [&](int start) {
        int index[RUN];
#pragma unroll
        for (int i = 0; i < RUN; ++i) index[i] = start + i < wanted ? __ldg(indices + start + i) : -1;
#pragma unroll
        for (int i = 0; i < RUN; ++i) window[RUN + i] = index[i] < 0 ? 0.0f : read(index[i]);
    };
    const auto slide = [&] {
#pragma unroll
        for (int i = 0; i < RUN; ++i) window[i] = window[RUN + i];
    };
#pragma unroll
    for (int i = 0; i < RUN; ++i) sums[i] = 0;
    fill(0), slide(), fill(RUN);
#pragma unroll 1
    for (int start = 0;; start += RUN) {
#pragma unroll
        for (int tap = 0; tap < RUN; ++tap) {
            if (start + tap == taps.count) return;
            const float weight = __ldg(taps.weights + start + tap);
#pragma unroll
            for (int i = 0; i < RUN; ++i) sums[i] = __fmaf_rn(window[tap + i], weight, sums[i]);
        }
        slide();
        if (start + 2 * RUN < wanted) fill(start + 2 * RUN);
    }
}

DEVICE void sum_planes(const Arguments& arguments) {
    const Piece piece = arguments.own_piece();
    const u32 length = piece.width * GROUP, area = length * piece.height, depth = piece.depth;
    const u32 parts = groups_of(PART, area), runs = groups_of(RUN, depth), block = blockIdx.x - piece.first_block;
    const u32 part = block % parts, z = block / parts % runs * RUN, set = block / parts / runs;
    if (set >= SETS) return;
    const Taps taps = taps_of(arguments, piece.z_weights, piece.z_indices, piece.z_count);
    const u64 source = arguments.source + piece.source + set * sizeof(Input);
    const u64 target = arguments.scratch + piece.scratch + 4ull * (set * depth + z) * area;
#pragma unroll 1
    for (u32 at = part * PART + threadIdx.x; at < min((part + 1) * PART, area); at += THREADS) {
        const u64 column = source + (at / length * piece.row + spread(at % length)) * sizeof(Input);
        float sums[RUN];
        sum_run(taps, z, depth, sums, [&](int index) { return read_number<Input>(column, index * piece.plane); });
#pragma unroll
        for (int i = 0; i < RUN; ++i)
            if (z + i < depth) write_number<float>(target, i * area + at, sums[i]);
    }
}

DEVICE void sum_rows_and_columns(const Arguments& arguments) {
    const Piece piece = arguments.own_piece();
    const u32 length = piece.width * GROUP, height = piece.height, depth = piece.depth;
    const u32 across = groups_of(COLUMNS, length), down = groups_of(ROWS, height);
    const u32 block = blockIdx.x - piece.first_block, left = block % across * COLUMNS;
    const u32 top = block / across % down * ROWS, plane = block / across / down, set = plane / depth;
    if (set >= SETS) return;
    const Taps y = taps_of(arguments, piece.y_weights, piece.y_indices, piece.y_count);
    const Taps x = taps_of(arguments, piece.x_weights, piece.x_indices, piece.x_count);
    const u32 columns = min(length - left, (u32)COLUMNS), padded = columns + (x.count - 1) * GROUP;
    const u32 runs = groups_of(RUN, min(height - top, (u32)ROWS));

    // The sums of one run lie together, a column after another, so that they move in two 16-byte accesses.
    const u64 source = arguments.scratch + piece.scratch + 4ull * plane * height * length;
    const int half = 16 * runs * padded;
#pragma unroll 1
    for (u32 item = threadIdx.x; item < runs * padded; item += THREADS) {
        const u32 run = item / padded, value = left + item % padded;
        const int voxel = __ldg(x.indices + value / GROUP);
        float sums[RUN] = {};
        if (voxel >= 0) {
            const u64 column = source + 4ull * (voxel * GROUP + value % GROUP);
            sum_run(y, top + run * RUN, height, sums, [&](u32 row) { return read_number<float>(column, row * length); });
        }
        shared<float4>(16 * item) = {sums[0], sums[1], sums[2], sums[3]};
        shared<float4>(16 * item + half) = {sums[4], sums[5], sums[6], sums[7]};
    }
    __syncthreads();

    const u64 target = arguments.target + piece.target + set * sizeof(Output);
    const u32 column = threadIdx.x % COLUMNS;
    if (column >= columns) return;
#pragma unroll 1
    for (u32 run = threadIdx.x / COLUMNS; run < runs; run += THREADS / COLUMNS) {
        float sums[RUN] = {};
#pragma unroll 3
        for (int tap = 0; tap < x.count; ++tap) {
            const int at = 16 * (run * padded + column + tap * GROUP);
            const float4 upper = shared<float4>(at), lower = shared<float4>(at + half);
            const float values[RUN] = {upper.x, upper.y, upper.z, upper.w, lower.x, lower.y, lower.z, lower.w};
            const float weight = __ldg(x.weights + tap);
#pragma unroll
            for (int i = 0; i < RUN; ++i) sums[i] = __fmaf_rn(values[i], weight, sums[i]);
        }
        const u32 row = top + run * RUN, first = (plane % depth * height + row) * length + left + column;
#pragma unroll
        for (int i = 0; i < RUN; ++i)
            if (row + i < height) write_number<Output>(target, spread(first + i * length), sums[i]);
    }
}
