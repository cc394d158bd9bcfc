// What the schedules of shaped work share. axes.py fills in `Arguments`, and declares `Piece` from a schedule's fields.

struct Arguments {
    const Piece* pieces;  // the arrays follow them
    const float* spilled;
    u64 source, second_input, last_input, target, scratch;
    int piece_count, word_count;
    float words[INLINE_WORDS];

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
        return word_count > 1 ? __ldg(spilled + SLOT * word_count + sample) : words[SLOT];
    }
};
