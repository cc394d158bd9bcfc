// What the kinds with `ShapedWork` share. nd_tables.py fills in `Arguments`, and declares `Piece`.

struct Arguments {
    const Piece* pieces;  // the arrays follow them
    const float* spilled;
    u64 source, second_input, last_input, target, scratch;
    int piece_count, sample_count;
    float packed_params[INLINE_PARAMS];

    DEVICE Piece own_piece() const {
        int low = 0;
        for (int high = piece_count; high - low > 1;) {
            const int middle = (low + high) / 2;
            if (__ldg(&pieces[middle].first_block) <= blockIdx.x) low = middle;
            else high = middle;
        }
        return pieces[low];
    }

    template <class T> DEVICE const T* array(i64 offset) const { return (const T*)((const char*)pieces + offset); }

    template <int SLOT> DEVICE float parameter(i64 sample) const {
        return sample_count > 1 ? __ldg(spilled + SLOT * sample_count + sample) : packed_params[SLOT];
    }
};
