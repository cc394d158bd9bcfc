// A block reads a box in the source's order into shared memory, and writes it out in the target's. All boxes of a piece
// are alike, so a thread keeps the offsets of its values in registers from one box to the next.

// Folds the higher bits into the bank, so that a stride that is a power of two meets every bank.
DEVICE int staged(u32 index) { return 4 * (index ^ ((index >> 5 ^ index >> 10) & 31)); }

template <class Bits, int EACH> DEVICE void transpose(const Arguments& arguments) {
    const Piece piece = arguments.own_piece();
    const u32 volume = piece.volume, *offsets = arguments.array<u32>(piece.offsets);
    const uint2* corners = arguments.array<uint2>(piece.corners);
    u32 reads[EACH], writes[EACH], places[EACH];
#pragma unroll
    for (int i = 0; i < EACH; ++i) {
        const u32 index = min(threadIdx.x + i * THREADS, volume - 1);
        reads[i] = __ldg(offsets + index);
        writes[i] = __ldg(offsets + volume + index);
        places[i] = staged(__ldg(offsets + 2 * volume + index));
    }
#pragma unroll 1
    for (u32 box = blockIdx.x - piece.first_block; box < (u32)piece.boxes; box += piece.blocks) {
        const uint2 corner = __ldg(corners + box);
        const u64 source = arguments.source + piece.source, target = arguments.target + piece.target;
        u32 values[EACH];
#pragma unroll
        for (int i = 0; i < EACH; ++i) values[i] = load<Bits>(source + (u64)(corner.x + reads[i]) * sizeof(Bits));
#pragma unroll
        for (int i = 0; i < EACH; ++i) shared<u32>(staged(threadIdx.x + i * THREADS)) = values[i];
        __syncthreads();
#pragma unroll
        for (int i = 0; i < EACH; ++i)
            if (threadIdx.x + i * THREADS < volume)
                store(target + (u64)(corner.y + writes[i]) * sizeof(Bits), (Bits)shared<u32>(places[i]));
        __syncthreads();
    }
}
