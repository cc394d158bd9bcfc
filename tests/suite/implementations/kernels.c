/* Plain kernels for each way in which arguments arrive. A test plants faults in them with -D. */
#include <math.h>
#include <string.h>

#include "augsuite.h"

#define KERNEL(name) \
    int name(int64_t count, const aug_tensor *src, aug_tensor *out, const name##_params *params, void *stream)
#define SAMPLES for (int64_t i = 0; i < count; i++)
#define VALUES(t) \
    for (int64_t y = 0; y < (t).shape[0]; y++) \
        for (int64_t x = 0; x < (t).shape[1]; x++) \
            for (int64_t c = 0; c < (t).shape[2]; c++)
#define AT(t, y, x, c) ((uint8_t *)(t).data)[(y) * (t).strides[0] + (x) * (t).strides[1] + (c) * (t).strides[2]]
#define DENSE(t, y, x, c) ((uint8_t *)(t).data)[((y) * (t).shape[1] + (x)) * (t).shape[2] + (c)]
#define ONLY(kind, width) \
    if (!AUG_IS(src[0], kind, width) || !AUG_IS(out[0], kind, width)) return AUG_DECLINED

#ifndef READ
#define READ AT
#endif
#ifndef WRITE
#define WRITE AT
#endif
#ifndef BEFORE
#define BEFORE
#endif
#ifndef AFTER
#define AFTER
#endif

int64_t calls;

KERNEL(image_bitwise_not) {
    ONLY(AUG_UINT, 8);
    calls++;
    BEFORE;
    SAMPLES {
        VALUES(out[i]) WRITE(out[i], y, x, c) = ~READ(src[i], y, x, c);
        AFTER;
    }
    return 0;
}

KERNEL(image_bitwise_xor) {
    ONLY(AUG_UINT, 8);
    SAMPLES VALUES(out[i]) AT(out[i], y, x, c) = AT(src[i], y, x, c) ^ AT(src[count + i], y, x, c);
    return 0;
}

KERNEL(image_lut) {
    ONLY(AUG_UINT, 8);
    SAMPLES VALUES(out[i]) AT(out[i], y, x, c) = ((uint8_t *)params[i].lut.data)[AT(src[i], y, x, c)];
    return 0;
}

KERNEL(image_erase) {
    ONLY(AUG_UINT, 8);
    SAMPLES VALUES(out[i]) {
        const image_erase_params *p = &params[i];
        int64_t u = x + p->origin[0], v = y + p->origin[1];
        AT(out[i], y, x, c) = AT(src[i], y, x, c);
        for (int64_t k = 0; k < p->anchor_box_info.shape[0]; k++) {
            const int32_t *box = (int32_t *)p->anchor_box_info.data + 4 * k;
            if (u >= box[0] && v >= box[1] && u <= box[2] && v <= box[3])
                AT(out[i], y, x, c) = ((uint8_t *)p->colors.data)[k * p->colors.strides[0] + c];
        }
    }
    return 0;
}

KERNEL(image_tensor_sum) {
    SAMPLES {
        uint64_t *sums = out[i].data;
        memset(sums, 0, 8 * out[i].shape[0]);
        VALUES(src[i]) {
            sums[c] += AT(src[i], y, x, c);
            if (out[i].shape[0] > 1) sums[out[i].shape[0] - 1] += AT(src[i], y, x, c);
        }
    }
    return 0;
}

static uint64_t mixed(uint64_t z) {
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9u + 0x9E3779B97F4A7C15u;
    z = (z ^ z >> 27) * 0x94D049BB133111EBu;
    return z ^ z >> 31;
}

KERNEL(image_noise) {
    ONLY(AUG_UINT, 8);
    if (params->noise_type != IMAGE_NOISE_NOISE_TYPE_SALT_AND_PEPPER) return AUG_DECLINED;
    SAMPLES VALUES(out[i]) {
        const image_noise_params *p = &params[i];
        uint64_t bits = mixed(mixed(mixed(mixed(p->seed) + i) + y) + x);
        float grain = (bits >> 32) / 0x1p32 < p->salt_probability ? p->salt_value : p->pepper_value;
        AT(out[i], y, x, c) = (uint32_t)bits / 0x1p32 < p->noise_probability ? rintf(255 * grain) : AT(src[i], y, x, c);
    }
    return 0;
}

static float *element(const aug_tensor *t, int64_t n) {
    float *at = t->data;
    for (int axis = t->ndim - 1; axis >= 0; n /= t->shape[axis--]) at += n % t->shape[axis] * t->strides[axis];
    return at;
}

static int64_t size(const aug_tensor *t) {
    int64_t n = 1;
    for (int axis = 0; axis < t->ndim; axis++) n *= t->shape[axis];
    return n;
}

KERNEL(voxel_add_scalar) {
    ONLY(AUG_FLOAT, 32);
    SAMPLES for (int64_t n = 0; n < size(&out[i]); n++) *element(&out[i], n) = *element(&src[i], n) + params[i].add;
    return 0;
}

KERNEL(audio_pre_emphasis_filter) {
    SAMPLES {
        const float *x = src[i].data;
        int64_t length = src[i].shape[0];
        int32_t border = params[i].border_type;
        for (int64_t n = 0; n < length; n++) {
            float before = n ? x[n - 1] : x[border == AUDIO_PRE_EMPHASIS_FILTER_BORDER_TYPE_REFLECT && length > 1];
            if (!n && border == AUDIO_PRE_EMPHASIS_FILTER_BORDER_TYPE_ZERO) before = 0;
            ((float *)out[i].data)[n] = x[n] - (double)params[i].coeff * before;
        }
    }
    return 0;
}

KERNEL(nd_transpose) {
    ONLY(AUG_FLOAT, 32);
    SAMPLES {
        int64_t strides[16];
        aug_tensor turned = src[i];
        for (int axis = 0; axis < params[i].perm.count; axis++)
            strides[axis] = src[i].strides[params[i].perm.values[axis]];
        turned.shape = out[i].shape;
        turned.strides = strides;
        for (int64_t n = 0; n < size(&out[i]); n++) ((float *)out[i].data)[n] = *element(&turned, n);
    }
    return 0;
}
