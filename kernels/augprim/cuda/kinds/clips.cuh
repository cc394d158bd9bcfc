// How a block finds its clip. A record has `end_block`, the count of blocks up to and with its own.

template <class Clip> DEVICE Clip clip_of_block(const Clip* clips, i64 count) {
    i64 low = 0, high = count - 1;
    while (low < high) {
        const i64 middle = (low + high) / 2;
        if (__ldg(&clips[middle].end_block) > (i64)blockIdx.x) high = middle;
        else low = middle + 1;
    }
    return clips[low];
}
